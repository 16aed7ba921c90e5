"""The package `opencog`."""

# ruff: noqa: F403, F405

import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from opencog.atomspace import *
from opencog.scheme import scheme_eval, scheme_eval_v

import atomese


@pytest.fixture(autouse=True)
def space():
    made = AtomSpace()
    set_thread_atomspace(made)
    return made


@pytest.fixture
def define(monkeypatch):
    return lambda name, thing: monkeypatch.setattr(sys.modules["__main__"], name, thing, raising=False)


def call(name, *arguments):
    return ExecutionOutput(GroundedSchema(f"py: {name}"), List(*arguments))


def test_types(space):
    assert get_type("ConceptNode") == types.ConceptNode == typedict["ConceptNode"]
    assert get_type("") == get_type("Nothing") == types.NO_TYPE
    assert [get_type_name(ty) for ty in (types.AtomSpace, 60000, -1, types.NO_TYPE)] == ["AtomSpace", "", "", "*** Bottom Type! ***"]
    assert is_a(types.ListLink, types.Atom) and is_a(types.Atom, types.Value) and not is_a(types.Node, types.Link)
    with type_decl_context("mine"):
        ty = decl_type(types.Node, "TestedNode")
    assert types.TestedNode == ty and space.add_node(ty, "x").type_name == "TestedNode"
    assert Meet(TypedVariable(Variable("x"), TypeNode("TestedNode")), Variable("x")).execute().to_list() == [add_node(ty, "x")]
    with pytest.raises(RuntimeError), type_decl_context("mine"):
        pass
    for wrong in [lambda: get_type(1), lambda: space.add_node("ConceptNode", "x"), lambda: is_a("Node", 1)]:
        with pytest.raises(TypeError):
            wrong()


def test_constructors(space):
    a, b = Concept("a"), ConceptNode("b")
    assert List([a, b]) == ListLink(a, b) == add_link(types.ListLink, (a, b)) and len(space) == 3
    assert (Node("n").type, Link(a).type, TrueLink().arity) == (types.Node, types.Link, 0)
    assert (Concept(1.5).name, Number([1, 2]).name, Concept("\udcff é").name) == ("1.5", "1 2", "\udcff é")
    assert "Type" not in globals() and isinstance(Atom, type) and isinstance(AtomSpace, type)
    for wrong in [lambda: List(a, [b]), lambda: List((a, b)), lambda: List(FloatValue(1)), lambda: Concept(None)]:
        with pytest.raises(TypeError):
            wrong()
    for wrong in [lambda: space.add_node(types.ListLink, "x"), lambda: space.add_link(types.ConceptNode, [a])]:
        with pytest.raises(RuntimeError):
            wrong()
    with pytest.raises(RuntimeError, match="Expecting"):
        Meet(a, b, Concept("c"))


def test_values(space):
    nested = LinkValue([FloatValue(2.5), StringValue("x"), BoolValue(True), Concept("a")])
    assert str(nested) == '(LinkValue\n  (FloatValue 2.5)\n  (StringValue "x")\n  (BoolValue 1)\n  (Concept "a"))'
    assert [type(item) for item in nested] == [FloatValue, StringValue, BoolValue, Atom]
    assert FloatValue(1) == FloatValue([1.0]) != 1 and VoidValue().to_list() == [] and VoidValue()
    for wrong in [lambda: hash(nested), lambda: nested < nested, lambda: len(nested), lambda: FloatValue("x")]:
        with pytest.raises(TypeError):
            wrong()
    with pytest.raises(AttributeError):
        nested.type = 1

    space.clear()
    a = space.set_value(Concept("a"), tvkey, nested)
    Concept("b")
    assert a.get_value(tvkey) == nested and a.get_keys() == [tvkey] and space.size() == 3
    assert a.get_value(Predicate("other")) is None
    with pytest.raises(TypeError, match="Argument 'key' has incorrect type"):
        space.set_value(a, "key", nested)


def test_containers():
    queue = QueueValue()
    assert not queue and "open" in str(queue) and queue != QueueValue()
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(queue.pop)
        queue.push(Concept("a"))
        assert first.result() == Concept("a")
        rest = pool.submit(queue.to_list)
        queue.append(FloatValue(1))
        queue.append(FloatValue(1))
        queue.close()
        assert rest.result() == [FloatValue(1)] * 2 == list(queue)
    with pytest.raises(RuntimeError, match="^std::exception$"):
        queue.push(Concept("a"))
    assert len(queue) == 2 and queue == QueueValue([FloatValue(1)] * 2)
    queue.open()
    assert len(queue) == 0

    items = UnisetValue()
    for name in "abab":
        items.add(Concept(name))
    assert len(items) == 2
    taken = items.remove()
    items.add(taken)
    items.close()
    assert {items.pop(), items.pop()} == {Concept("a"), Concept("b")} and items.pop() == VoidValue()


def test_spaces(space):
    a = Concept("a")
    child = AtomSpace("child", space)
    pair = child.add_link(types.ListLink, [a, a])
    assert a in child and pair not in space and pair.atomspace == child != space and child in space
    copy = child.set_value(a, tvkey, FloatValue(1))
    assert copy.get_value(tvkey) == FloatValue(1) and a.get_value(tvkey) is None and copy == a
    assert child.is_link_in_atomspace(types.ListLink, [a, a]) and not space.is_node_in_atomspace(types.ConceptNode, "b")
    assert child.get_atoms_by_type(types.Link) == [pair] and not child.get_atoms_by_type(types.Link, subtype=False)
    link = List(a, Concept("b"))
    assert a.incoming == a.incoming_by_type(types.ListLink) == [link] and sorted([link, a]) == sorted([a, link])
    assert not space.remove(a) and space.remove(a, recursive=True) and a.name == "a"
    with pytest.raises(RuntimeError):
        _ = a.atomspace
    with pytest.raises(ValueError):
        space.execute(None)


def test_queries(space):
    Inheritance(Concept("cat"), Concept("pet"))
    query = Query(TypedVariable(Variable("x"), TypeNode("Concept")), Inheritance(Variable("x"), Concept("pet")), Variable("x"))
    size = len(space)
    found = space.execute(query)
    assert isinstance(found, UnisetValue) and found.is_closed() and len(found) == 1 and len(space) == size
    assert found.pop() == Concept("cat") and not found
    assert Concept("cat").execute() == Concept("cat") and GreaterThan(Number(2), Number(1)).execute() == BoolValue(True)


def test_the_current_space_is_shared_with_scheme_and_new_threads(space):
    pushed = push_thread_atomspace()
    assert scheme_eval_v("(cog-atomspace)") == pushed
    seen = []
    thread = threading.Thread(target=lambda: seen.append(get_thread_atomspace()))
    Concept("temporary")
    set_thread_atomspace(AtomSpace())
    pop_thread_atomspace()
    pop_thread_atomspace()
    assert get_thread_atomspace() == space and not pushed.is_node_in_atomspace(types.ConceptNode, "temporary")
    thread.start()
    thread.join()
    scheme_eval("(cog-push-atomspace)")
    assert seen == [space] and get_thread_atomspace() != space
    pop_thread_atomspace()
    assert scheme_eval_v("(cog-atomspace)") == space


def test_procedures(space, define):
    class Maker:
        def pair(self, atom):
            return List(atom, Concept("made"))

    define("maker", Maker())
    define("name_of", lambda atom: StringValue(atom.type_name))
    define("is_long", lambda atom: len(atom.name) > 3)
    other = AtomSpace()
    assert other.execute(call("maker.pair", Concept("a"))).atomspace == other
    assert get_thread_atomspace() == space and not space.is_node_in_atomspace(types.ConceptNode, "made")
    assert call("name_of", Plus(Number(1), Number(2))).execute() == StringValue("PlusLink")
    Member(Concept("horse"), Concept("a"))
    Member(Concept("ox"), Concept("a"))
    clauses = And(Member(Variable("x"), Concept("a")), Evaluation(GroundedPredicate("py:is_long"), Variable("x")))
    assert Meet(clauses).execute().to_list() == [Concept("horse")]


@pytest.mark.parametrize(
    "function, error, message",
    [
        (lambda: 1 / 0, ZeroDivisionError, "(?s)faulty.*Traceback.*division by zero"),
        (lambda extra: extra, TypeError, "missing 1 required positional"),
        (lambda: open("/no/such/file"), RuntimeError, "FileNotFoundError"),
        (lambda: 1, RuntimeError, "did not return Atomese"),
        (1, RuntimeError, "not callable"),
    ],
)
def test_procedures_that_fail(define, function, error, message):
    define("faulty", function)
    with pytest.raises(error, match=message) as caught:
        call("faulty").execute()
    assert caught.type is error
    with pytest.raises(RuntimeError, match="'absent' not found in"):
        call("os.absent").execute()


def test_scheme(space):
    assert scheme_eval('(display "a") (+ 1 2)') == "a3\n" and scheme_eval("(define kept 1)") == "\n"
    other = AtomSpace()
    assert scheme_eval_v(other, "(Concept (number->string kept))").atomspace == other
    for code, message in [("(car 1)", "car"), ("(car", "clos"), ('(load-from-path "absent")', "Unable to find")]:
        with pytest.raises(RuntimeError, match=message):
            scheme_eval(code)


def test_fifty_threads_call_across_languages(space, define):
    scheme_eval('(define (through atom) (cog-execute! (ExecutionOutput (GroundedSchema "py: wrap") (List atom))))')
    define("wrap", lambda atom: Set(atom))

    def work(number):
        set_thread_atomspace(AtomSpace(space))
        atom = Concept(number)
        result = ExecutionOutput(GroundedSchema("scm: through"), List(atom)).execute()
        return result.out == [atom] and result.atomspace == get_thread_atomspace()

    with ThreadPoolExecutor(50) as pool:
        assert all(pool.map(work, range(500)))


def test_logger(tmp_path):
    from opencog.logger import Logger, create_logger, log

    own = create_logger(tmp_path / "own.log")
    assert own.set_level("warn") == own.WARN and own.is_enabled(own.ERROR) and not own.is_enabled(own.INFO)
    own.set_component("part")
    own.warn("50~A")
    own.info("hidden")
    assert (tmp_path / "own.log").read_text().endswith("[WARN] [part] 50~A\n")
    log.set_level("debug")
    assert scheme_eval("(use-modules (opencog logger)) (cog-logger-get-level)") == "DEBUG\n" == Logger().get_level() + "\n"
    with pytest.raises(ValueError):
        log.set_level("loud")


def test_storage_and_the_server(space, tmp_path):
    from opencog.cogserver import start_cogserver, stop_cogserver
    from opencog.storage import FileStorageNode, load_file

    store = FileStorageNode(str(tmp_path / "atoms.scm"))
    space.set_value(store, Predicate("*-open-*"), VoidValue())
    space.set_value(store, Predicate("*-store-atom-*"), Member(Concept("a"), Concept("b")))
    space.set_value(store, Predicate("*-close-*"), VoidValue())
    other = AtomSpace()
    load_file(tmp_path / "atoms.scm", other)
    assert len(other) == 3

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    node = start_cogserver(console_port=port)
    with atomese.open(f"cog://127.0.0.1:{port}") as client:
        assert client.query("(select (?x) (Member ?x _))").column() == ["a"]
    assert node.get_value(Predicate("*-is-running?-*")) == BoolValue(True)
    stop_cogserver(node)
    assert node.get_value(Predicate("*-is-running?-*")) == BoolValue(False)


def test_the_older_dialect(run):
    printed = run(
        """
        import warnings
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            from opencog.type_constructors import *
            from opencog.utilities import initialize_opencog
        from opencog.bindlink import evaluate_atom, execute_atom
        from opencog.scheme_wrapper import load_scm, scheme_eval, scheme_eval_h

        space = AtomSpace()
        initialize_opencog(space)
        cat = ConceptNode("cat", tv=TruthValue(0.25, 0.5))
        InheritanceLink(cat, ConceptNode("pet")).tv = TruthValue(0.75, 1)
        open("more.scm", "w").write('(Inheritance (Concept "dog") (Concept "pet"))')
        load_scm(space, "more.scm")
        found = execute_atom(space, GetLink(InheritanceLink(VariableNode("x"), ConceptNode("pet"))))
        def sure(atom):
            return TruthValue(1, 1)
        truth = evaluate_atom(space, EvaluationLink(GroundedPredicateNode("py: sure"), ListLink(cat)))
        print(len(caught), cat.tv.mean, cat.incoming[0].tv.confidence > 0, len(found.out), truth.mean)
        print(scheme_eval(space, '(cog-mean (Concept "cat"))').strip(), scheme_eval_h(space, '(Concept "dog")').tv)
        """
    )
    assert printed == "2 0.25 True 2 1.0\n0.25 (stv 1 0)\n"
