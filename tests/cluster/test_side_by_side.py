"""Independent episodes on a real Ray cluster of two nodes."""

import servers
import toy
from endpoint import RAY_TOKEN
from toy import corpus, episode

GREEK = episode("greek", corpus("en", "el"), steps=20, method="pte")
PAIR = episode("pair", corpus("de", "fr"), steps=20, method="pte")


def test_one_episode_trains_while_another_holds_a_node(project, tmp_path):
    plan, model = toy.write_plan(project, toy.base(), toy.CZECH, GREEK, PAIR), toy.stored(project)

    def trained():
        return sum(name.startswith("method-") for name in model.stages.folder.names())

    with servers.Cluster(tmp_path) as cluster:
        cluster.start_head("--include-dashboard", "false")
        nodes = [cluster.start_node(name, "--num-cpus", 1) for name in ("one", "two")]
        run = cluster.enter_context(
            servers.running(
                toy.command("run", plan, "--store", project / "store"),
                log := tmp_path / "log",
                RAY_ADDRESS=cluster.address,
                RAY_AUTH_TOKEN=RAY_TOKEN,
            )
        )

        def workers():
            return [w for node in nodes for w in servers.descendants(node.pid, "RayTrainWorker")]

        servers.wait_for(workers, run, log)
        held, before = workers()[0], trained()
        held.suspend()
        servers.wait_for(lambda: trained() > before, run, log)
        held.resume()
        assert run.wait(600) == 0, log.read_text()

    assert [version.episode for version in model.ancestry(4)] == ["base", "czech", "greek", "pair"]
    assert model.promotions().stack == [1, 2, 3, 4]
