"""Files, transactions, servers, threads, signals and forks."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import atomese

COUNT = "(select ((count)) (edge ?a ?b))"


def test_each_call_is_durable_and_an_open_transaction_is_not(run, tmp_path):
    run(
        """
        import atomese, os
        db = atomese.open("graph.redb")
        db.add_edges([("a", "b")])
        with db.transaction():
            db.set("a", "x", 1)
        db.frame("draft").set("a", "x", 2)
        db.frame().set("a", "x", 3)
        with db.transaction():
            db.add_node("lost")
            os._exit(3)
        """,
        status=3,
    )
    with atomese.open(tmp_path / "graph.redb") as db:
        assert (db.query(COUNT)[0], db.get("a", "x"), "lost" in db) == ((1,), 1, False)
        assert db.frame("draft").get("a", "x") == 2


def test_readers_share_a_file_and_cannot_write(tmp_path):
    path = tmp_path / "graph.redb"
    with pytest.raises(FileNotFoundError):
        atomese.open(path, read_only=True)
    with atomese.open(path) as db:
        db.add_edges([("a", "b")])
        db.scatter("v", [[1.0, 0.0], [1.0, 1.0]], ["a", "b"])
        with pytest.raises(atomese.LockedError):
            atomese.open(path)
    with atomese.open(path, read_only=True) as first, atomese.open(path, read_only=True) as second:
        assert second.sparse_matrix("edge").page_rank().top(1).rows == first.nearest("v", "a", 1).rows == ["b"]
        for write in [lambda: first.add_edges([("c", "d")]), lambda: first.set("a", "x", 1), first.clear]:
            with pytest.raises(atomese.ReadOnlyError):
                write()
        frame = first.frame()
        frame.define_rule("(define-rule (back ?b ?a) (edge ?a ?b))")
        assert frame.query("(select (?x) (back ?x _))").column() == ["b"]
    path.write_text("not a database")
    with pytest.raises(atomese.StorageError):
        atomese.open(path)


def test_dropping_a_database_frees_its_file(tmp_path):
    atomese.open(tmp_path / "graph.redb").add_node("a")
    assert "a" in atomese.open(tmp_path / "graph.redb")


def test_transactions_nest_and_belong_to_one_database(db, tmp_path):
    other = atomese.open(tmp_path / "other.redb")
    with pytest.raises(ZeroDivisionError), db.transaction():
        db.add_edges([("a", "b")])
        with pytest.raises(KeyError), db.transaction():
            db.remove("a", recursive=True)
            raise KeyError
        assert db.query(COUNT)[0] == (1,)
        other.add_node("kept")
        with other.transaction():
            other.add_node("kept too")
        with pytest.raises(atomese.TransactionError):
            db.close()
        _ = 1 / 0
    other.close()
    assert db.count_atoms() == 0 and atomese.open(tmp_path / "other.redb").count_atoms() == 2


def test_transactions_that_end_out_of_order_are_undone(db):
    outer, inner = db.transaction(), db.transaction()
    outer.__enter__()
    inner.__enter__()
    db.add_node("a")
    for block in (outer, inner):
        with pytest.raises(atomese.TransactionError):
            block.__exit__(None, None, None)
    assert db.count_atoms() == 0


def test_threads_see_transactions_whole(db):
    db.set("a", "n", 0)
    db.set("b", "n", 0)

    def work(number):
        with db.transaction():
            db.set("a", "n", db.get("a", "n") + 1)
            db.increment("b", "n", -1)
        return db.query('(select ((sum ?n)) (value ?x "n" ?n))').fetchone()

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(work, range(300))) == {(0,)}
    assert db.get("a", "n") == 300


def test_use_after_close(people):
    table = people.query("(select (?a ?b) (knows ?a ?b))")
    graph = people.sparse_matrix(table)
    frame = people.frame()
    people.close()
    people.close()
    for use in [people.describe, graph.page_rank, (graph * 2).compute, frame.clear, people.transaction().__enter__]:
        with pytest.raises(atomese.ClosedError):
            use()
    assert table.to_pandas().shape == (4, 2) and graph.to_scipy().nnz == 4 and "4 entries" in repr(graph)


def test_a_server(people):
    with people.serve(0) as server, atomese.open(server.url) as client:
        client.add_edges([("dee", "eve")], relation="knows")
        client.set("eve", "age", 9)
        assert people.get("eve", "age") == 9
        edges = client.query("(select (?a ?b) (knows ?a ?b))")
        assert client.sparse_matrix(edges).distances("ann")["eve"] == 3
        assert client.download().gather("age").rows == ["ann", "bob", "eve"]
        with pytest.raises(atomese.QueryError):
            client.query("(select (?a) (know ?a _))")
        with pytest.raises(atomese.NotSupportedError, match="download"):
            client.gather("age")
    with pytest.raises(atomese.StorageError):
        atomese.open(server.url)


def test_another_thread_runs_meanwhile_and_can_interrupt(db):
    has_started = threading.Event()
    db.create_function("started", lambda: has_started.set() or True)
    slow = '(SequentialAnd (Evaluation (GroundedPredicate "py: started") (List)) (True (Sleep (Number 600))))'
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(db.execute, slow)
        has_started.wait()
        db.interrupt()
        with pytest.raises(atomese.CancelledError):
            call.result()
    assert db.add_node("a").name == "a"


@pytest.mark.parametrize(
    "work",
    [
        "db.run_scheme('(let forever () (forever))')",
        "db.execute('(Sleep (Number 600))')",
        "db.embed_facts([('r', 'a', 'b')], width=2, epochs=10**9)",
        "db.query('(select ((count)) (edge ?a _) (edge ?b _) (edge ?c _) (edge ?d _) (< ?a ?b ?c ?d))')",
    ],
)
def test_ctrl_c(run, work):
    printed = run(
        f"""
        import atomese, os, signal, threading
        db = atomese.open()
        db.add_edges([(number, 0) for number in range(2000)])
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            {work}
        except KeyboardInterrupt:
            print(db.query({COUNT!r}).fetchone())
        """
    )
    assert printed == "(2000,)\n"


def test_forks(run):
    printed = run(
        """
        import atomese, opencog.atomspace, os, sys

        def in_fork(work):
            if os.fork() == 0:
                try:
                    print(work())
                except atomese.ForkError as error:
                    print("spawn" in str(error))
                sys.exit()
            assert os.wait()[1] == 0

        in_fork(lambda: atomese.open().add_node("before"))
        db = atomese.open("graph.redb")
        db.add_node("a")
        server = db.serve(0)
        in_fork(lambda: db.add_node("b"))
        in_fork(atomese.open)
        db.add_node("c")
        db.close()
        print(sorted(atom.name for atom in atomese.open("graph.redb").atoms()))
        """
    )
    assert printed == "(Concept \"before\")\nTrue\nTrue\n['a', 'c']\n"


def test_it_works_without_opencl(run, tmp_path):
    for name in ["libOpenCL.so", "libOpenCL.so.1"]:
        (tmp_path / name).touch()
    printed = run(
        """
        import atomese
        db = atomese.open()
        print(atomese.devices(), float((db.matrix([1.0, 2.0]) * 2).sum()))
        try:
            atomese.Program("kernel void k() {}")
        except atomese.DeviceError as error:
            print("OpenCL" in str(error))
        """,
        LD_LIBRARY_PATH=str(tmp_path),
    )
    assert printed == "[] 6.0\nTrue\n"


def test_the_command_calls_python(tmp_path):
    (tmp_path / "helpers.py").write_text("from opencog.atomspace import *\ndef twice(a):\n    print('in')\n    return List(a, a)")
    (tmp_path / "case.scm").write_text(
        """(use-modules (opencog) (opencog exec) (opencog python))
           (display "before\\n")
           (display (cog-arity (cog-execute! (ExecutionOutput (GroundedSchema "py: helpers.twice") (List (Concept "a"))))))
           (display (python-eval "from opencog.atomspace import *; print(Concept('b') in get_thread_atomspace())"))
           (display (cog-name (cog-node 'Concept "b")))
           (display (number? (string-contains (python-eval "1 / 0") "ZeroDivisionError")))"""
    )
    command = Path(sys.executable).with_name("atomese")

    def atomese_command(*arguments):
        return subprocess.run([command, *arguments], cwd=tmp_path, capture_output=True, text=True, timeout=120)

    done = atomese_command("case.scm")
    assert (done.stdout, done.stderr, done.returncode) == ("before\nin\n2True\nb#t", "", 0)
    assert atomese_command("-c", "(exit 7)").returncode == 7 and atomese_command("--nonsense").returncode == 2
    (tmp_path / "case.scm").write_text('(use-modules (opencog python)) (display (python-eval "print(6 * 7)"))')
    (tmp_path / "case.out").write_text("42\n")
    assert atomese_command("test", "case.scm").returncode == 0


def test_clients_are_closed_before_their_servers_at_exit(run):
    program = """
        import sys
        import atomese

        sys.unraisablehook = lambda failure: print(failure.exc_value)
        graphs = [atomese.open() for _ in range(8)]
        clients = [atomese.open(graph.serve(0).url) for graph in graphs]
        for client in clients:
            client.set("a", "k", 1)
    """
    assert run(program) == ""
