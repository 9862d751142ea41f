"""The servers that firstsight is measured against: FastAPI and PyTorch, with batches of up to 8.

Usage: python -m benchmarks.baseline siglip2|pipeline|resnet101 CLASSES.json [WEIGHTS] --port PORT
"""

import asyncio
import json
import sys
from contextlib import asynccontextmanager
from io import BytesIO
from pathlib import Path

import torch
import uvicorn
from fastapi import FastAPI, UploadFile
from PIL import Image
from torch.nn.functional import normalize

BATCH = 8
SOURCE = "google/siglip2-base-patch16-224"


def siglip2(names):
    """With cached class vectors, and in bf16, which is PyTorch's fastest form that loses no accuracy."""
    from transformers import AutoModel, AutoProcessor

    model, processor = AutoModel.from_pretrained(SOURCE, dtype=torch.bfloat16), AutoProcessor.from_pretrained(SOURCE)
    tokens = processor(text=[name.lower() for name in names], padding="max_length", max_length=64, return_tensors="pt")
    with torch.inference_mode():
        labels = normalize(model.text_model(tokens["input_ids"]).pooler_output.float()) * model.logit_scale.exp()

    def prepare(image):
        return processor(images=image, return_tensors="pt")["pixel_values"][0].bfloat16()

    return prepare, lambda images: normalize(model.vision_model(torch.stack(images)).pooler_output.float()) @ labels.T


def pipeline(names):
    """The transformers pipeline, which encodes the names for every photo. SigLIP 2 needs them in lower case."""
    import transformers

    classify, labels = transformers.pipeline("zero-shot-image-classification", SOURCE), list(map(str.lower, names))

    def scores(image):
        found = {each["label"]: each["score"] for each in classify(image, labels, hypothesis_template="{}")}
        return [found[label] for label in labels]

    return lambda image: image, lambda images: torch.tensor(list(map(scores, images))).log()


def resnet101(names, weights):
    """In fp32. Its class vectors are random, so only its speed means anything."""
    import timm

    model = timm.create_model("resnet101", True, num_classes=0, pretrained_cfg_overlay={"file": weights}).eval()
    labels = torch.randn(len(names), model.num_features)
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    return prepare, lambda images: normalize(model(torch.stack(images))) @ labels.T


def create_app(names, prepare, logits):
    queue = asyncio.Queue()

    @torch.inference_mode()
    def score(images):
        return logits(images).softmax(dim=1).topk(min(5, len(names)))

    async def run_batches():
        while True:
            jobs = [await queue.get()]
            while len(jobs) < BATCH and not queue.empty():
                jobs.append(queue.get_nowait())
            scores, indices = await asyncio.to_thread(score, [image for image, _ in jobs])
            for (_, reply), *best in zip(jobs, indices.tolist(), scores.tolist(), strict=True):
                reply.set_result([{"label": names[i], "score": s} for i, s in zip(*best, strict=True)])

    @asynccontextmanager
    async def lifespan(_):
        task = asyncio.create_task(run_batches())
        yield
        task.cancel()

    app = FastAPI(lifespan=lifespan, telemetry={"auto_configure": False})

    @app.get("/readyz")
    async def ready():
        return {}

    @app.post("/v1/classify")
    async def classify(image: UploadFile):
        content, reply = await image.read(), asyncio.get_running_loop().create_future()
        queue.put_nowait((await asyncio.to_thread(lambda: prepare(Image.open(BytesIO(content)).convert("RGB"))), reply))
        return {"results": [{"predictions": await reply}]}

    return app


if __name__ == "__main__":
    backbone, classes, *weights, _, port = sys.argv[1:]
    names = json.loads(Path(classes).read_text())
    model = {"siglip2": siglip2, "pipeline": pipeline, "resnet101": resnet101}[backbone](names, *weights)
    uvicorn.run(create_app(names, *model), host="127.0.0.1", port=int(port), log_level="warning")
