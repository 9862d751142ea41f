"""An LSTM that puts a query into words, trained on the phrases of the seen classes (Xian et al., 2019).

The paper has captions of each photo, and rewards a sentence that gives its class away. Here a photo gets the phrases
of its class, and a word is favoured by how much likelier the query makes it.
"""

import re
from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.optim import Adam, Optimizer

from firstsight.classes import Description
from firstsight_models.generative.grouped import Grouped
from firstsight_models.generative.learner import Course, Learner, descend
from firstsight_models.pictures.inversion import BLUR

WIDTH = 128
WORDS = 10
VOCABULARY = 4000
END, IGNORED = 0, -100
# The share of training in which the query is withheld, and how far its effect on a word's logit is then enlarged.
WITHHELD, GUIDANCE = 0.15, 1.5


class Phrasebook:
    def __init__(self, classes: Sequence[Description]) -> None:
        """A class with no text is put into words by its name."""
        phrases = [_clauses(each.texts) or [each.name.lower().split()] for each in classes]
        counts = Counter(word for own in phrases for phrase in own for word in phrase)
        self.words = ["", "...", *(word for word, _ in counts.most_common(VOCABULARY))]
        numbers = {word: number for number, word in enumerate(self.words)}
        rows = [
            [*(numbers.get(word, 1) for word in phrase), END, *[IGNORED] * WORDS] for own in phrases for phrase in own
        ]
        self.phrases = Grouped(torch.tensor([row[:WORDS] for row in rows]), list(map(len, phrases)))


class Captioning(Learner):
    def __init__(self, course: Course, queries: Grouped, book: Phrasebook) -> None:
        """`queries` are standardised."""
        super().__init__(course)
        self.queries, self.phrases = queries, book.phrases
        self.sight, self.embedding = nn.Linear(queries.items.shape[1], WIDTH), nn.Embedding(len(book.words), WIDTH)
        self.cell, self.choice = nn.LSTMCell(WIDTH, WIDTH), nn.Linear(WIDTH, len(book.words))

    def forward(self, queries: Tensor) -> Tensor:
        """The numbers of each query's words: (queries, words)."""
        sights = self.sight(torch.cat([queries, torch.zeros_like(queries)]))
        state, words = None, [torch.zeros_like(queries[:, 0], dtype=torch.int64)]
        for _ in range(WORDS):
            state = self.cell(sights + self.embedding(words[-1].repeat(2)), state)
            sighted, blind = self.choice(state[0]).log_softmax(dim=1).unflatten(0, (2, -1))
            # A word that is unlikely in itself is no evidence, however much the query helps it.
            plausible = sighted > sighted.amax(dim=1, keepdim=True) - 1.5
            words.append(torch.where(plausible, blind + GUIDANCE * (sighted - blind), -1e9).argmax(dim=1))
        return torch.stack(words[1:], dim=1).float()

    def optimisers(self) -> list[Optimizer]:
        return [Adam(self.parameters())]

    def step(self, optimisers: Sequence[Optimizer], progress: float) -> Tensor:
        queries, labels = self.queries.batch(self.settings.batch)
        shown = torch.rand_like(queries[:, :1]) > WITHHELD
        sights, wanted = (
            self.sight(shown * queries.add(torch.randn_like(queries), alpha=BLUR)),
            self.phrases.draw(labels),
        )
        state, previous, logits = None, torch.zeros_like(labels), []
        for word in wanted.T:
            state = self.cell(sights + self.embedding(previous), state)
            logits.append(self.choice(state[0]))
            previous = word.clamp(min=END)
        return descend(optimisers[0], cross_entropy(torch.stack(logits, dim=2), wanted, ignore_index=IGNORED))


def _clauses(texts: Sequence[str]) -> list[list[str]]:
    """A comma after a word or two, as in "a long, thin tail", ends none."""
    sentences = re.split(r"[.;!?](?:\s|$)|\n", "\n".join(texts).lower())
    clauses = (each for sentence in sentences for each in re.findall(r"(?:\S+\s+){0,2}[^,]+", sentence))
    return [words for each in clauses if len(words := each.replace(",", " ").split()) > 1]
