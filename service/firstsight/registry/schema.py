"""The registry's tables. A change here needs a migration in `migrations/versions`."""

from sqlalchemy import BigInteger, Column, ForeignKey, Index, LargeBinary, MetaData, Table, Text

metadata = MetaData()

# Both databases then sort names alike.
Key = Text().with_variant(Text(collation="C"), "postgresql")

collections = Table(
    "collections",
    metadata,
    Column("key", Key, primary_key=True),
    Column("name", Text, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("thresholds", Text, nullable=False),
)

# A random stamp for each recent revision. A reader whose stamp is gone is looking at a restored or replaced registry.
revisions = Table(
    "revisions",
    metadata,
    Column("collection", Key, ForeignKey("collections.key", ondelete="CASCADE"), primary_key=True),
    Column("revision", BigInteger, primary_key=True),
    Column("stamp", Text, nullable=False),
)

# A row without a key is a tombstone, which tells readers of the deletion.
classes = Table(
    "classes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("collection", Key, ForeignKey("collections.key", ondelete="CASCADE"), nullable=False),
    Column("key", Key),
    Column("description", Text),
    Column("revision", BigInteger, nullable=False),
    Index("classes_by_key", "collection", "key", unique=True),
    Index("classes_by_revision", "collection", "revision"),
)

examples = Table(
    "examples",
    metadata,
    Column("id", Key, primary_key=True),
    Column("class_id", Text, ForeignKey("classes.id", ondelete="CASCADE"), nullable=False),
    Column("digest", Text, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("photo", LargeBinary, nullable=False),
    Index("examples_by_class", "class_id", "digest", unique=True),
)

# A cache of what each bundle made of a description or a photo, whose digest is `source`. `data` is opaque here.
vectors = Table(
    "vectors",
    metadata,
    Column("class_id", Text, ForeignKey("classes.id", ondelete="CASCADE"), primary_key=True),
    Column("source", Text, primary_key=True),
    Column("fingerprint", Text, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)
