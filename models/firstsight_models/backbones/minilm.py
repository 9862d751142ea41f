"""all-MiniLM-L6-v2, the sentence encoder for backbones that have no text tower."""

from pathlib import Path

import torch
from tokenizers import Tokenizer
from transformers import AutoModel
from transformers.utils.logging import disable_progress_bar

from firstsight.manifest import TOKENIZER, TextEncoder, graph_file
from firstsight_models.backbones.hub import download
from firstsight_models.backbones.torch_export import export_module

SOURCE = "sentence-transformers/all-MiniLM-L6-v2"
TEXT = TextEncoder(source=SOURCE, licence="apache-2.0", width=384, max_tokens=256, joint=False)


class SentenceEncoder(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        disable_progress_bar()
        download(SOURCE, "config.json")
        self.model = AutoModel.from_pretrained(
            download(SOURCE, "model.safetensors").parent, attn_implementation="eager"
        )

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.normalize(self.model(input_ids=tokens).last_hidden_state.mean(dim=1))


def write(folder: Path) -> TextEncoder:
    example = {"tokens": torch.ones(1, 8, dtype=torch.int64)}
    (folder / graph_file("text")).write_bytes(export_module(SentenceEncoder(), example, "vector", free_axis=1))
    tokenizer = Tokenizer.from_file(str(download(SOURCE, TOKENIZER)))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.save(str(folder / TOKENIZER), pretty=False)
    return TEXT
