"""What a classification is asked, and what it answers: the same over HTTP, in the client and in process."""

from typing import Literal

from pydantic import BaseModel, Field, JsonValue

from firstsight import limits
from firstsight.classes import Name

Among = Literal["all", "seen", "unseen"]
Reason = Literal["unfamiliar", "ambiguous", "rejected"]


class Options(BaseModel):
    top_k: int = Field(5, ge=1, le=limits.PREDICTIONS, description="How many predictions to give.")
    among: Among = Field("all", description="Only classes that the bundle was, or was not, trained on.")
    labels: list[Name] = Field(
        [],
        max_length=limits.LABELS_PER_REQUEST,
        description="Candidates for this request alone. A registered name uses its class.",
    )
    unknown: bool = Field(True, description="False always names the best class.")
    min_score: float | None = Field(None, ge=0, le=1, description="In place of the collection's own.")
    explain: bool = Field(False, description="Say what favours the winner over the runner-up.")


class Prediction(BaseModel):
    label: str
    score: float = Field(description="A calibrated probability among the candidates.")
    seen: bool
    metadata: dict[str, JsonValue] | None = None


class Ancestor(BaseModel):
    label: str
    score: float = Field(description="The probability of all candidates that descend from it.")


class Evidence(BaseModel):
    name: str
    effect: float = Field(description="In logits, for the winner.")


class NearestExample(BaseModel):
    id: str
    label: str
    similarity: float


class Explanation(BaseModel):
    runner_up: str | None
    margin: float = Field(description="The winner's logit less the runner-up's.")
    terms: list[Evidence] = Field(description="The margin, split among the terms of the score.")
    phrases: list[Evidence] = Field(description="The winner's phrases that beat the runner-up's best.")
    attributes: list[Evidence] = Field(description="What the margin loses if the two classes swap the attribute.")
    nearest_example: NearestExample | None


class Answer(BaseModel):
    filename: str | None = None
    label: str | None = Field(description="Null when `unknown` is true.")
    unknown: bool
    reason: Reason | None = None
    familiarity: float = Field(description="How like the candidates the photo is. Below 0 is unfamiliar by default.")
    predictions: list[Prediction]
    ancestors: list[Ancestor] | None = Field(None, description="Those of the best class, widest first.")
    explanation: Explanation | None = None


class Failure(BaseModel):
    """One image that could not be read, among others that could."""

    filename: str | None = None
    error: str
    code: str
