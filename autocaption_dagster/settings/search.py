"""The settings of the search and its benchmark. The defaults are the paper's values."""

from pydantic import Field

from autocaption_dagster.settings.sampling import Sampling
from autocaption_dagster.settings.section import Name, Section, Weight


class SearchSettings(Section):
    iterations: int = Field(default=25, ge=0, le=1000)
    """Leaves expanded for each video. 0 skips the search, for reflection with the `self` scorer."""
    patience: int = Field(default=0, ge=0)
    """A search ends after so many iterations in a row that pass nothing new. 0 runs them all."""
    second_opinions: float = Field(default=1, ge=0, le=1)
    """Of what the first verifier refuses, the share that the others see. The audit needs some."""
    exploration: float = Field(default=0.125, ge=0)
    """c in the selection rule, Q + c·√N(parent) / (1 + N)."""
    alpha: Weight = 0.5
    """The base of the truth term in Q = alpha^(1-MC) · beta^SM."""
    beta: Weight = 0.5
    """The base of the novelty term in Q."""
    short_questions: int = Field(default=0, ge=0, le=8)
    """For small models: a node answers this many questions, a sentence each. 0 is a description."""
    verify_details: bool = False
    """With a model as the planner: a detail is described only if the verifiers see it."""
    tracks: int = Field(default=2, ge=0, le=20)
    """With `measure`: so many of the things that travel are described from a close-up."""
    shots: int = Field(default=4, ge=0, le=50)
    """With `measure`: in a video with cuts, so many of its longest shots are described alone."""
    one_name: bool = False
    """In a video of one man or woman, points on "a person" take that name."""
    checklist: list[Name] = Field(default=[])
    """Statements put to the verifiers of every video, since a describer seldom thinks of them."""
    sampling: Sampling = Sampling()


class BenchmarkSettings(Section):
    margin: float = Field(default=0, ge=0)
    """A key point must clear every cut-off by this much. A model favours what it wrote itself."""
    lone_margin: float = Field(default=0, ge=0)
    """The same, for a key point that only one node states."""
    mean_margin: float = Field(default=0, ge=0)
    """It must clear the cut-offs by this much on average: one may be sure where another is not."""
    action_margin: float = Field(default=0, ge=0)
    """In place of `mean_margin` for an action. With `measure`, less only where a thing travels."""
    camera_margin: float = Field(default=0, ge=0)
    """Likewise for a point on the camera."""
    least_passed: float = Field(default=0, ge=0, le=1)
    """A video gets no key point if a lower share of its candidates clear `mean_margin`."""
    entailed_twins: bool = False
    """A point whose every word another says, as of "There is a dog.", is that one's twin."""
