"""The default bundle, against the reference library and on real photos."""

import shutil
from io import BytesIO

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy._core._multiarray_umath import __cpu_features__
from PIL import Image
from tokenizers import normalizers
from transformers import AutoModel, AutoProcessor

from firstsight.bundle import checksum
from firstsight.classes import Description
from firstsight.engine import Engine
from firstsight.manifest import MANIFEST, reference_file
from firstsight_models.backbones.siglip import SOURCE
from firstsight_models.data.features import extract
from firstsight_models.data.samples import sample
from tests.api import Api
from tests.processes import serving

CAT, COFFEE, ROCKET = (sample(name).read_bytes() for name in ("chelsea.png", "coffee.png", "rocket.jpg"))
WORDS = [
    "Warbler",
    "SKU-1037",
    "anti",
    "establish",
    "ment",
    "Öl",
    "İstanbul",
    "ΟΔΟΣ",
    "синица",
    "青い鳥",
    "e",
    " ",
    "\n",
]
LONG_LABEL = "a very long label about " + "nothing much and " * 12


@pytest.fixture(scope="module")
def server(siglip_bundle, tmp_path_factory):
    with serving(siglip_bundle, tmp_path_factory.mktemp("siglip") / "registry.db") as running:
        yield running


@pytest.fixture(scope="module")
def plain(siglip_bundle, tmp_path_factory):
    with serving(
        siglip_bundle, tmp_path_factory.mktemp("plain") / "registry.db", "--runtime", "onnxruntime"
    ) as running:
        yield running


@pytest.fixture
def api(server, collection):
    with Api(server.url, collection) as client:
        yield client


@pytest.fixture(scope="module")
def exact(siglip_bundle):
    return Engine(siglip_bundle, int8=False)


@pytest.fixture(scope="module")
def reference():
    return AutoModel.from_pretrained(SOURCE).requires_grad_(False), AutoProcessor.from_pretrained(SOURCE)


def reference_features(reference, content):
    model, processor = reference
    pixels = processor(images=Image.open(BytesIO(content)).convert("RGB"), return_tensors="pt")["pixel_values"]
    return torch.nn.functional.normalize(model.vision_model(pixels).pooler_output)[0].numpy()


def embed(api, *contents):
    reply = api.post("/v1/embed", files=[("image", ("photo", content)) for content in contents])
    return np.array([result["embedding"] for result in reply.json()["results"]])


def test_real_photos_get_their_labels_and_a_stranger_is_unknown(api):
    api.register(["cat", "dog", {"name": "SKU-1037", "text": "a cup of espresso"}])
    assert [api.classify(photo)["label"] for photo in (CAT, COFFEE, ROCKET)] == ["cat", "SKU-1037", None]


def test_the_fp32_image_tower_equals_the_reference_library(exact, reference):
    features = exact.features(exact.pixels(BytesIO(CAT), "cat"))
    assert features @ reference_features(reference, CAT) > 0.9999


def test_a_large_detailed_photo_has_one_vector_in_the_reference_the_trainer_and_the_server(
    api, exact, reference, siglip_bundle, tmp_path
):
    large = Image.open(BytesIO(CAT)).convert("RGB").resize((4000, 2700))
    grain = np.random.default_rng(0).normal(0, 25, (2700, 4000, 1))
    path = tmp_path / "large.jpg"
    Image.fromarray(np.clip(np.asarray(large) + grain, 0, 255).astype(np.uint8)).save(path, quality=92)
    expected = reference_features(reference, path.read_bytes())
    [served] = embed(api, path.read_bytes())
    trained_on = extract(Engine(siglip_bundle).backbone, exact.manifest.backbone.preprocessing, [path])[path]
    assert exact.features(exact.pixels(BytesIO(path.read_bytes()), "large")) @ expected > 0.998
    assert served @ expected > 0.99
    np.testing.assert_allclose(served, trained_on, atol=1e-6)


def test_a_phrase_has_the_reference_vector_whatever_its_case_or_neighbours(exact, reference):
    model, processor = reference
    tokens = processor(text=["blue jay"], padding="max_length", max_length=64, return_tensors="pt")["input_ids"]
    expected = torch.nn.functional.normalize(model.text_model(tokens).pooler_output)[0].numpy()
    assert exact.reader.encoder.vectors(["Blue Jay", LONG_LABEL])[0] @ expected > 0.9999


@given(st.text(max_size=12) | st.lists(st.sampled_from(WORDS), max_size=12).map("".join))
@settings(max_examples=500)
def test_the_pruned_tokenizer_gives_the_reference_tokens(exact, reference, text):
    lowered = normalizers.Sequence([normalizers.NFC(), normalizers.Lowercase()]).normalize_str(text)
    expected = reference[1].tokenizer(lowered, padding="max_length", max_length=64)["input_ids"]
    assert exact.reader.encoder.tokens(text).tolist() == expected


def test_all_of_a_long_description_is_used(api, exact):
    text = "The warehouse opens at nine and closes at five on every working day. " * 25 + "A tabby cat."
    phrases = exact.reader.phrases(Description(name="SKU-2", text=text))[1:]
    assert " ".join(phrases) == text
    assert {len(exact.reader.encoder.tokens(phrase)) for phrase in phrases} == {64}
    api.register([{"name": "SKU-2", "text": text}, {"name": "SKU-3", "text": text[:600]}])
    assert api.classify(CAT, unknown=False)["label"] == "SKU-2"


def test_a_photo_has_the_same_vector_alone_and_among_others(api):
    np.testing.assert_array_equal(embed(api, CAT)[0], embed(api, COFFEE, CAT, ROCKET)[1])


@pytest.mark.parametrize("backdrop", ["white", "black"])
def test_int8_in_either_runtime_is_close_to_fp32_for_a_product_on_a_plain_backdrop(api, exact, plain, backdrop):
    """All the backdrop's tokens are rounded alike, so their errors add up."""
    photo, file = Image.new("RGB", (600, 600), backdrop), BytesIO()
    photo.paste(Image.open(BytesIO(COFFEE)).resize((300, 300)), (150, 150))
    photo.save(file, "PNG")
    expected = exact.features(exact.pixels(file, "product"))
    with Api(plain.url, "default") as other:
        assert min(embed(each, file.getvalue())[0] @ expected for each in (api, other)) > 0.992


@pytest.mark.skipif(not __cpu_features__.get("AVX512VNNI"), reason="int8 may overflow on this processor")
def test_openvino_runs_the_int8_backbone_unless_onnx_runtime_is_asked_for(server, plain):
    infos = (each.http.get("/v1/info").json() for each in (server, plain))
    assert [(info["precision"], info["runtime"]) for info in infos] == [("int8", "openvino"), ("int8", "onnxruntime")]


def test_what_is_under_transparent_pixels_changes_no_score(api):
    def cut_out(hidden):
        pixels = np.array(Image.open(BytesIO(CAT)).convert("RGBA"))
        pixels[:100], file = (*hidden, 0), BytesIO()
        Image.fromarray(pixels).save(file, "PNG")
        return file.getvalue()

    first, second = (api.classify(cut_out(hidden), labels=["cat", "dog"]) for hidden in [(0, 0, 0), (255, 0, 255)])
    assert first == second


@pytest.mark.parametrize("size", [(1, 1), (1, 3), (1, 10_000)])
def test_a_sliver_of_a_photo_gets_an_answer(api, size):
    file = BytesIO()
    Image.new("RGB", size, "grey").save(file, "PNG")
    assert len(api.classify(file.getvalue(), labels=["cat", "dog"])["predictions"]) == 2


def test_every_ordinary_image_file_is_classified(api, shared_data):
    files = [path for path in sorted((shared_data / "formats").glob("*/*")) if "LICENSE" not in path.name]
    reply = api.post("/v1/classify", files=[("image", (f.name, f.read_bytes())) for f in files], params={"labels": "x"})
    assert [result.get("error") for result in reply.json()["results"]] == [None] * len(files)


def test_int8_that_misses_its_reference_vectors_gives_way_to_fp32(siglip_bundle, exact, tmp_path, caplog):
    """Turning the references stands in for a processor whose int8 arithmetic overflows."""
    bundle = shutil.copytree(
        siglip_bundle, tmp_path / "bundle", copy_function=lambda a, b: (tmp_path / b).symlink_to(a)
    )
    references = bundle / reference_file("backbone")
    with np.load(references) as stored:
        arrays, old_checksum = dict(stored), checksum(references)
    manifest = (bundle / MANIFEST).read_text()
    references.unlink()
    (bundle / MANIFEST).unlink()
    np.savez(references, **{**arrays, "outputs": np.roll(arrays["outputs"], 1, axis=0)})
    (bundle / MANIFEST).write_text(manifest.replace(old_checksum, checksum(references)))

    engine = Engine(bundle)
    assert engine.precision == "fp32"
    assert "Using fp32" in caplog.text
    pixels = engine.pixels(BytesIO(CAT), "cat")
    np.testing.assert_array_equal(engine.features(pixels), exact.features(pixels))
