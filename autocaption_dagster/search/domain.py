"""What users add to a searched tree: a caption that they have, their own categories, a checklist.

All are verified like any description. These nodes are never selected.
"""

from autocaption_dagster.hashing import seed_from
from autocaption_dagster.models.asking import ask_text
from autocaption_dagster.models.interface import Request
from autocaption_dagster.roles import Roles
from autocaption_dagster.search.actions import request_for, write
from autocaption_dagster.search.mcts import evaluate
from autocaption_dagster.search.tree import Tree
from autocaption_dagster.settings import Settings
from autocaption_dagster.video.video import Video


async def add_domain(
    tree: Tree, video: Video, roles: Roles, settings: Settings, caption: str | None
) -> None:
    if not settings.search.iterations:
        return
    nodes = []
    if caption:
        nodes.append(node := tree.add(tree.root, "seed"))
        node.text = caption
    for name in settings.categories:
        nodes.append(node := tree.add(tree.root, "category"))
        node.detail = name
        write(node, await ask_text(roles.describer, video, _requests(name, video, roles, settings)))
    if checklist := settings.search.checklist:
        nodes.append(node := tree.add(tree.root, "checklist"))
        node.text = "\n".join(checklist)
    if nodes:
        await evaluate(nodes, video, roles, settings.search)


def _requests(category: str, video: Video, roles: Roles, settings: Settings) -> list[Request]:
    short = settings.search.short_questions > 0
    description = settings.categories[category].description.rstrip(".")
    questions = roles.prompts["categories"]["short" if short else "full"]
    seeds = [seed_from(settings.seed, video.id, category, n) for n in range(len(questions))]
    return [
        request_for(question, settings.search, seed, short, description=description)
        for question, seed in zip(questions, seeds, strict=True)
    ]
