"""One name for one person: what is said of "a person" is said again of the video's one man.

The new wording is verified like any other. Its node is never selected.
"""

from autocaption_dagster.roles import Roles
from autocaption_dagster.rules.names import only_name, renamed
from autocaption_dagster.search.tree import Tree
from autocaption_dagster.search.verification import verify
from autocaption_dagster.settings.search import SearchSettings
from autocaption_dagster.video.video import Video


async def add_name(tree: Tree, video: Video, roles: Roles, settings: SearchSettings) -> None:
    points = [point.text for node in tree.nodes for point in node.key_points if point.passed]
    if not (name := settings.one_name and only_name(points)):
        return
    if texts := list(dict.fromkeys(new for old in points if (new := renamed(old, name)) != old)):
        node = tree.add(tree.root, "name")
        node.detail, node.text = name, " ".join(texts)
        node.key_points = await verify(
            texts, video, roles, second_opinions=settings.second_opinions
        )
