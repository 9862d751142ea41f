"""Collections, classes, examples and their vectors."""

from alembic import op
from sqlalchemy import BigInteger, Column, ForeignKey, LargeBinary, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    key = Text().with_variant(Text(collation="C"), "postgresql")
    op.create_table(
        "collections",
        Column("key", key, primary_key=True),
        Column("name", Text, nullable=False),
        Column("revision", BigInteger, nullable=False),
        Column("thresholds", Text, nullable=False),
    )
    op.create_table(
        "revisions",
        Column("collection", key, ForeignKey("collections.key", ondelete="CASCADE"), primary_key=True),
        Column("revision", BigInteger, primary_key=True),
        Column("stamp", Text, nullable=False),
    )
    op.create_table(
        "classes",
        Column("id", Text, primary_key=True),
        Column("collection", key, ForeignKey("collections.key", ondelete="CASCADE"), nullable=False),
        Column("key", key),
        Column("description", Text),
        Column("revision", BigInteger, nullable=False),
    )
    op.create_index("classes_by_key", "classes", ["collection", "key"], unique=True)
    op.create_index("classes_by_revision", "classes", ["collection", "revision"])
    op.create_table(
        "examples",
        Column("id", key, primary_key=True),
        Column("class_id", Text, ForeignKey("classes.id", ondelete="CASCADE"), nullable=False),
        Column("digest", Text, nullable=False),
        Column("revision", BigInteger, nullable=False),
        Column("photo", LargeBinary, nullable=False),
    )
    op.create_index("examples_by_class", "examples", ["class_id", "digest"], unique=True)
    op.create_table(
        "vectors",
        Column("class_id", Text, ForeignKey("classes.id", ondelete="CASCADE"), primary_key=True),
        Column("source", Text, primary_key=True),
        Column("fingerprint", Text, primary_key=True),
        Column("data", LargeBinary, nullable=False),
    )
