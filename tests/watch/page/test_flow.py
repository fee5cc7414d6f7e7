import random
from itertools import combinations

from dectl.model.address import Address, Kind
from dectl.report.flow import FlowGraph, Link, Node
from dectl.watch.page.flow import draw


def test_any_flow_has_every_link_and_no_overlap():
    chance = random.Random(1)
    for _ in range(200):
        names = [f"n{index}" * chance.randint(1, 30) for index in range(chance.randint(1, 7))]
        pairs = [(start, end) for start in names for end in names if chance.random() < 0.25]
        links = [Link(a, b, chance.choice([{}, {"k": a}])) for a, b in pairs]
        nodes = [Node(n, Address(Kind.FUNCTION, n)) for n in names]

        drawing = draw(FlowGraph(nodes, links))

        assert len(drawing.paths) == len(links)
        assert len(drawing.labels) == sum(bool(link.when) for link in links)
        boxes = [*drawing.nodes, *drawing.labels]
        for box in boxes:
            assert 0 <= box.x < box.right <= drawing.width
            assert box.height / 2 <= box.y <= drawing.height - box.height / 2
        for a, b in combinations(boxes, 2):
            assert a.right <= b.x or b.right <= a.x or abs(a.y - b.y) >= (a.height + b.height) / 2
