"""Which stretches a still picture shows, and the hints that lead to what it leaves out."""

from collections.abc import Iterator

from engine.graph import Call, Node
from engine.view.scene.options import Scene, refuse_crowded
from engine.view.scene.outline import SEPARATOR, Level
from engine.view.scene.stretches import Room, Stretch

# Text of 12 pixels is still 10 high when 1,116 are scaled into a notebook's 930. What this width
# leaves of those is for the margins and the frame.
WIDTH, HEIGHT = 1060, 760
# A level that is too long for that is drawn from the top down, if its boxes fit a printed page.
TALLEST = 1000
MOST_PARTS_AT_ONCE = 90  # a larger level is not tried whole, and no hint offers that
USERS_TRIED = 3  # a stretch that ends at one of this many first users may have room for the focus


def panels_of(scene: Scene, focus: Node | None) -> list[Stretch]:
    """A stretch for each opened call and one around the focus, or else the end of the top level."""
    levels = [scene.top.showing(calls[0]) for calls in scene.opened]
    panels = [_last_stretch(scene, level) for level in levels]
    if focus is not None:
        around = _stretch_around(scene, focus)
        panels = [panel for panel in panels if panel.level.call is not around.level.call] + [around]
    panels = panels or [_last_stretch(scene, scene.top)]
    if len(panels) == 1 and scene.limit is None and (whole := _whole(scene, panels[0].level)):
        panels = [whole] if whole.height_downwards() <= TALLEST and goes_down(whole) else panels
    refuse_crowded(sum(len(panel.arrows) for panel in panels))
    return panels


def goes_down(stretch: Stretch) -> bool:
    """Whether the picture is too wide from left to right, and fits from the top down."""
    return stretch.width() > WIDTH >= stretch.width(downwards=True)


def hints(scene: Scene, panels: list[Stretch]) -> Iterator[str]:
    """What the picture leaves out. An option is named only if it has been seen to work."""
    for calls in scene.opened:
        if len(calls) > 1:
            option = _option_to_open(scene, scene.top.showing(calls[1]))
            yield f"This is the first of {len(calls):,} such calls." + (
                f" {option} shows the next." if option else ""
            )
    for panel in panels:
        if panel.stop - panel.start < len(panel.level.parts):
            yield " ".join(_beyond(scene, panel))
        calls = [box.part for box in panel.columns if isinstance(box.part, Call)]
        if calls and (option := _option_to_open(scene, panel.level.inside(calls[0]))):
            yield f"To look inside a box, name it: {option}."
        tables = [box.table for box in panel.columns if box.table]
        if rows := max((len(x.rows) for x in tables if x.shown < len(x.rows)), default=0):
            yield f"wide={rows - 1} shows all {rows:,} rows of the table."


def _last_stretch(scene: Scene, level: Level) -> Stretch:
    return scene.stretches(level, WIDTH, HEIGHT).ending_at(len(level.parts))


def _whole(scene: Scene, level: Level) -> Stretch | None:
    if len(level.parts) > MOST_PARTS_AT_ONCE:
        return None
    return scene.stretches_in(level, Room.unlimited()).ending_at(len(level.parts))


def _stretch_around(scene: Scene, node: Node) -> Stretch:
    """The node with what made it, and with as many of its users as fit beside it."""
    users = scene.graph.users(node)
    # Of a weight's many uses, one in an opened call is the one that is meant.
    meant = [user for user in users for calls in scene.opened if user in calls[0]]
    anchor = (meant or users)[0] if users and node.op is None else node
    level = scene.top.around(anchor)
    stretches, place = scene.stretches(level, WIDTH, HEIGHT), level.place_of(anchor)
    nearby = [level.place_of(user) + 1 for user in users[:USERS_TRIED]]
    for stop in [len(level.parts), *reversed(nearby)]:
        if place < stop and (stretch := stretches.ending_at(stop)).start <= place:
            return stretch
    return stretches.ending_at(place + 1)


def _beyond(scene: Scene, panel: Stretch) -> Iterator[str]:
    level, names = panel.level, scene.graph.names
    yield f"Shown are parts {panel.start + 1:,} to {panel.stop:,} of {len(level.parts):,}."
    neighbour = level.parts[panel.start - 1 if panel.start else panel.stop]
    if isinstance(neighbour, Node) and names.find(names[neighbour])[:1] == [neighbour]:
        yield f"focus={names[neighbour]!r} shows {'earlier' if panel.start else 'later'} ones."
    if whole := _whole(scene, level):
        limit = max(len(whole.columns), 6)
        if not scene.stretches_in(level, Room.unlimited(limit)).ending_at(whole.stop).start:
            yield f"limit={limit} shows all at once."
            return
    yield "explain() walks through them all."


def _option_to_open(scene: Scene, level: Level) -> str:
    path = SEPARATOR.join(level.path[1:])
    return f"open={path!r}" if scene.calls_named(path)[:1] == [level.call] else ""
