import shapely

from shapebm.editing.posing import _without_hanging_fragments
from tests.rigging.measures import drawn, moving


def test_a_crumb_on_a_thread_is_dropped_and_a_whisker_stays():
    skin = moving(drawn("horses", "standing", 0), "walk", 2).layer.rig.skin
    body, whisker = shapely.box(0, 0, 300, 300), shapely.box(-40, 100, 0, 100.5)
    thread, crumb = shapely.box(300, 100, 310, 100.5), shapely.box(310, 95, 320, 105)
    left = _without_hanging_fragments(shapely.union_all([body, whisker, thread, crumb]), skin, 300)
    assert left.covers(body)
    assert left.covers(whisker)
    assert not left.intersects(crumb)
