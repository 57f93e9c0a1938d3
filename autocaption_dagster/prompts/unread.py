"""The prompts that given settings never read, so that an override of one can be refused."""

from autocaption_dagster.settings import Settings


def unread_prompts(settings: Settings) -> dict[str, str]:
    """Each prompt, or the start of several prompts' names, and why it is not read."""
    roles, short = settings.roles, settings.search.short_questions > 0
    brief, grounded = settings.reflection.brief, roles.scorer == "grounded"
    speaks = settings.speaks

    def without_model(role: str, *prompts: str) -> dict[str, str | None]:
        why = None if speaks(role) else f"no language model plays roles.{role}"
        return dict.fromkeys(prompts, why)

    verifiers = settings.cast("verifiers") + settings.cast("audit_verifiers")
    style = "short" if short else "full"
    reasons = {
        "actions": not settings.search.iterations and "search.iterations is 0",
        "actions.full": short and "search.short_questions is above 0; override `short`",
        "actions.short": not short and "search.short_questions is 0; override `full`",
        f"actions.{style}.detail": speaks("planner") and "the planner asks with `attributes`",
        "categories": not settings.categories and "no category of your own is defined",
        "categories.full": short and "search.short_questions is above 0; override `short`",
        "categories.short": not short and "search.short_questions is 0; override `full`",
        "dimensions.full": brief and "reflection.brief is on; override `brief`",
        "dimensions.brief": not brief and "reflection.brief is off; override `full`",
        "judge.entails": not (speaks("judge") or speaks("leaderboard_judge"))
        and "the judge is an NLI model",
        "refiner.rules": speaks("refiner") and speaks("reflector") and "models rewrite the prompts",
        "refiner.write_up": not (grounded and settings.reflection.write_up)
        and "it needs reflection.write_up and the grounded scorer",
        "scorer.grounded": not grounded and "roles.scorer is `self`",
        "tracks": not (settings.measure and settings.search.tracks)
        and "it needs measure, and search.tracks above 0",
        "verifier.together": not any(model.paid for model in verifiers) and "no verifier is paid",
        **without_model("planner", "planner", "actions.attributes"),
        **without_model("extractor", "extractor", "examiner.events"),
        **without_model("questioner", "questioner"),
        **without_model("categoriser", "categoriser", "categories.label"),
        **without_model("refiner", "refiner.refine", "writer.write_up"),
        **without_model("reflector", "refiner.reflect"),
        **without_model("leaderboard_judge", "judge.control", "examiner.answer", "examiner.grade"),
    }
    return {prompt: why for prompt, why in reasons.items() if why}
