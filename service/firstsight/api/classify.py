"""Routes that take photos and answer at once."""

from base64 import b64decode
from collections.abc import Callable
from io import BytesIO
from typing import IO, Annotated, TypeVar

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from firstsight import limits
from firstsight.answers import Answer, Failure, Options
from firstsight.api.context import FILE, FILES, InCollection, Loaded, Scoped, form, request_body
from firstsight.api.uploads import Part, bounded_json, receive, too_large, while_connected
from firstsight.classes import Description, Name, name_key
from firstsight.errors import BadImageError, FirstsightError, NoClassesError, TooLargeError, UnavailableError
from firstsight.mirror import Snapshot
from firstsight.replies import Classification, Embedding, Embeddings, LabelScore
from firstsight.runtime import Floats
from firstsight.scoring.scorer import Scorer
from firstsight.service import Service

R = TypeVar("R")

router = APIRouter(tags=["classify"])
IMAGES = request_body(multipart=form(image=FILES), raw=FILE)


class ClassifyQuery(InCollection, Options):
    pass


@router.post("/v1/classify", openapi_extra=IMAGES)
async def classify(request: Request, service: Loaded, query: Annotated[ClassifyQuery, Query()]) -> Classification:
    """Label one or more photos. One that cannot be read fails alone."""
    service.workers.check_room()
    async with receive(request, limits.IMAGE_BYTES, limits.UPLOAD_BYTES) as upload:
        images = upload.images()
        snapshot, stale = await service.live.current(query.collection)
        scorer = await _scorer(request, service, snapshot, stale, query)

        def answer(part: Part, features: Floats) -> Answer:
            result = _answer(service, scorer, snapshot, features, query)
            result.filename = part.filename
            return result

        results = await _each(request, service, images, answer)
    return Classification(revision=snapshot.head.revision, results=results, stale=stale)


@router.post("/v1/embed", openapi_extra=IMAGES)
async def embed(request: Request, service: Loaded, query: Scoped) -> Embeddings:
    """The backbone's features of each photo, of unit length."""
    service.workers.check_room()
    async with receive(request, limits.IMAGE_BYTES, limits.UPLOAD_BYTES) as upload:

        def embedding(part: Part, features: Floats) -> Embedding:
            return Embedding(filename=part.filename, embedding=features.tolist())

        return Embeddings(results=await _each(request, service, upload.images(), embedding))


class HubParameters(BaseModel):
    candidate_labels: list[Name] = Field(min_length=1, max_length=limits.LABELS_PER_REQUEST)
    hypothesis_template: str | None = Field(None, pattern=r"\{\}", description="`{}` stands for the label.")


class HubRequest(BaseModel):
    inputs: str = Field(description="The image, in base64.")
    parameters: HubParameters


@router.post(
    "/v1/hf/zero-shot-image-classification",
    openapi_extra=request_body(json={"$ref": "#/components/schemas/HubRequest"}),
)
async def hugging_face(request: Request, service: Loaded, query: Scoped) -> list[LabelScore]:
    """Hugging Face's zero-shot image classification task, for its `InferenceClient`."""
    service.workers.check_room()
    async with receive(request, limits.IMAGE_BYTES * 4 // 3 + limits.MEGABYTE) as upload:
        snapshot, _ = await service.live.current(query.collection)

        def work(part: Part) -> list[LabelScore]:
            asked = HubRequest.model_validate_json(bounded_json(part.read()))
            template = asked.parameters.hypothesis_template or "{}"
            labels = {
                Description(name=template.replace("{}", label)).name: label
                for label in asked.parameters.candidate_labels
            }
            as_given = {name_key(name): label for name, label in labels.items()}
            features = _features(service, _from_base64(asked.inputs), "The image")
            options = Options(top_k=len(labels), unknown=False)
            answer = _answer(service, snapshot.scorer.only(list(labels)), snapshot, features, options)
            return [LabelScore(label=as_given[name_key(each.label)], score=each.score) for each in answer.predictions]

        return (await while_connected(request, service.workers.map(work, upload.named("inputs")[:1])))[0]


async def _scorer(
    request: Request, service: Service, snapshot: Snapshot, stale: bool, options: ClassifyQuery
) -> Scorer:
    scorer = snapshot.scorer
    if options.labels:
        [scorer] = await while_connected(request, service.workers.map(scorer.only, [options.labels]))
    try:
        scorer.candidates(options.among)
    except NoClassesError as error:
        if stale:
            raise UnavailableError("This replica has not loaded the collection yet. Try again shortly.") from error
        raise NoClassesError(f"In {options.collection!r}: {error}") from error
    return scorer


async def _each(
    request: Request, service: Service, images: list[Part], finish: Callable[[Part, Floats], R]
) -> list[R | Failure]:
    def work(part: Part) -> R | FirstsightError:
        try:
            return finish(part, _features(service, part.open(), part.label))
        except (BadImageError, TooLargeError) as error:
            service.metrics.images.labels("failed").inc()
            return type(error)(*error.args)  # Without its traceback, which holds the photo.

    results = await while_connected(request, service.workers.map(work, images))
    errors = [result for result in results if isinstance(result, FirstsightError)]
    if len(errors) == len(results):
        raise type(errors[0])("; ".join(map(str, errors[:5])))
    return [
        Failure(filename=part.filename, error=str(result), code=result.code)
        if isinstance(result, FirstsightError)
        else result
        for part, result in zip(images, results, strict=True)
    ]


def _features(service: Service, file: IO[bytes], name: str) -> Floats:
    with service.metrics.decode.time():
        pixels = service.engine.pixels(file, name)
    with service.metrics.model.time():
        return service.engine.features(pixels)


def _answer(service: Service, scorer: Scorer, snapshot: Snapshot, features: Floats, options: Options) -> Answer:
    with service.metrics.score.time():
        answer = scorer.answer(features, options, snapshot.head.thresholds)
    service.metrics.images.labels("unknown" if answer.unknown else "labelled").inc()
    return answer


def _from_base64(text: str) -> BytesIO:
    if text.startswith(("http://", "https://")):
        raise BadImageError("`inputs` is a URL, and this server fetches nothing. Send the image itself, in base64.")
    try:
        content = b64decode(text.rpartition(",")[2])  # A data URL has a prefix.
    except ValueError as error:
        raise BadImageError("`inputs` is not an image in base64.") from error
    if len(content) > limits.IMAGE_BYTES:
        raise too_large("The image", limits.IMAGE_BYTES)
    return BytesIO(content)
