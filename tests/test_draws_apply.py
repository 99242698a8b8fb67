"""Every draw reaches the simulation, or is refused."""

import copy
import pickle
from dataclasses import dataclass

import gymnasium
import mujoco
import numpy as np
import pytest
from gymnasium.envs.mujoco.inverted_pendulum_v5 import InvertedPendulumEnv
from hypothesis import given
from hypothesis import strategies as st

import drlib
from drlib import Uniform
from drlib.engines.mujoco_engine import MujocoEngine
from drlib.randomization.parameters import all_parameters
from drlib.randomization.sampling import change_model
from drlib.tasks.hopper import _Hoppers

ENVIRONMENTS = [
    name
    for name, spec in gymnasium.registry.items()
    if str(spec.entry_point).startswith("gymnasium.envs.mujoco") and spec.version == 5
]
COPIES = [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))]
VALUES = {"com_x": 0.03, "com_y": 0.03, "com_z": 0.03, "latency": 0.03, "push": 2.0}


def list_draws(task):
    """Yield one parameter of each quantity that the task offers, and a value other than nominal."""
    nominal = drlib.parameters(task)["nominal"]
    by_quantity = {}
    for name in nominal.index:
        if not name.startswith(("target", "goal", "root")):
            by_quantity.setdefault(name.rpartition(".")[2], name)
    for quantity, name in by_quantity.items():
        yield name, VALUES.get(quantity, 0.4 * nominal[name] or 0.2)


def roll_out(env, step_count=25, seed=0):
    env.action_space.seed(0)
    observations = [env.reset(seed=seed)[0]]
    observations += [env.step(env.action_space.sample() / 2)[0] for _ in range(step_count)]
    return np.array(observations)


def measure_effect(env, name):
    """Read a parameter's value back from what MuJoCo computes with."""
    model, data = env.unwrapped.model, env.unwrapped.data
    element, _, quantity = name.rpartition(".")
    if quantity == "gravity":
        return np.linalg.norm(model.opt.gravity)
    if quantity == "friction":
        probe = copy.copy(model)
        probe.geom_margin[:] = 5.0  # Every geom is then in contact.
        state = mujoco.MjData(probe)
        state.qpos[:] = data.qpos
        mujoco.mj_fwdPosition(probe, state)
        index = int(element[5:]) if element.startswith("geom_") else model.geom(element).id
        (friction,) = {contact.friction[0] for contact in state.contact if index in contact.geom}
        return friction
    return None


@pytest.mark.parametrize("environment", ENVIRONMENTS)
def test_each_quantity_reaches_a_gymnasium_environment_and_its_copies(environment, monkeypatch):
    monkeypatch.setattr("drlib.randomization.disturbances.SECONDS_BETWEEN_PUSHES", 0.05)
    nominal = roll_out(gymnasium.make(environment))
    for name, value in list_draws(environment):
        env = drlib.Randomize(gymnasium.make(environment), {name: Uniform(value, value)})
        copies = [make_copy(env) for make_copy in COPIES]
        expected = roll_out(env)
        for duplicate in copies:
            np.testing.assert_array_equal(roll_out(duplicate), expected, err_msg=name)
        # A short episode may have no contact, and gravity does not move a planar arm.
        if (effect := measure_effect(env, name)) is not None:
            assert effect == pytest.approx(value), name
        elif not is_normal_to_the_motion(environment, name):
            assert np.abs(expected - nominal).max() > 1e-9, name


def is_normal_to_the_motion(environment, name):
    """A planar robot cannot feel a shift of a centre of mass along its hinges' axis."""
    axis = "z" if environment.startswith(("Reacher", "Swimmer", "Pusher")) else "y"
    slides = environment.startswith("Inverted") and ".com_" in name  # A cart cannot turn.
    return slides or name.endswith(f".com_{axis}")


@pytest.mark.parametrize("environment", ENVIRONMENTS)
def test_a_batch_applies_draws_as_the_wrapper_does(environment):
    draws = {
        n: v for n, v in list_draws(environment) if not n.endswith(("push", "noise", "d_mass"))
    }
    randomize = {name: Uniform(value, value) for name, value in draws.items()}
    env = drlib.Randomize(gymnasium.make(environment), randomize)
    robots = drlib.GymTask(id=environment).robots(2, np.random.default_rng(0), randomize)
    robots.reset()
    env.reset(seed=0)
    robots.set_state(env.unwrapped.data.qpos, env.unwrapped.data.qvel)
    action = np.full(env.action_space.shape, 0.25, np.float32)
    for _ in range(8):
        env.step(action)
        robots.step(np.stack((action, action)))
    np.testing.assert_allclose(robots.engine.qpos[1], env.unwrapped.data.qpos, atol=1e-5)


@pytest.mark.parametrize(
    "task", ["drlib/HopperSource-v0", "drlib/Go2-MuJoCo-v0", "drlib/Go2-PhysX-v0"]
)
def test_each_quantity_reaches_our_engines_and_their_copies(task, monkeypatch):
    if "PhysX" in task:
        pytest.importorskip("sapien")
    monkeypatch.setattr("drlib.randomization.disturbances.SECONDS_BETWEEN_PUSHES", 0.05)

    def make_env(randomize):
        env = gymnasium.make(task, randomize=randomize)
        return gymnasium.wrappers.TransformAction(env, np.tanh, env.action_space)

    nominal = roll_out(make_env(None))
    for name, value in list_draws(task):
        env = make_env({name: Uniform(value, value)})
        expected = roll_out(env)
        if not ("Hopper" in task and name.endswith("com_y")):
            assert np.abs(expected - nominal).max() > 1e-6, name
        for make_copy in COPIES:
            np.testing.assert_array_equal(roll_out(make_copy(env)), expected, err_msg=name)


@pytest.mark.parametrize("make_copy", COPIES, ids=["deepcopy", "pickle"])
@pytest.mark.parametrize("task", ["Hopper-v5", "drlib/HopperSource-v0", "drlib/Go2-MuJoCo-v0"])
def test_a_copy_continues_the_episode(task, make_copy):
    randomize = {"*.mass": Uniform(1, 2, relative=True), "world.latency": Uniform(0.01, 0.03)}
    env = drlib.Randomize(gymnasium.make(task), randomize)
    action = np.full(env.action_space.shape, 0.3, np.float32)
    env.reset(seed=1)
    env.step(action)
    duplicate = make_copy(env)
    for _ in range(5):
        np.testing.assert_allclose(duplicate.step(action)[0], env.step(action)[0], atol=1e-9)
    np.testing.assert_allclose(duplicate.reset()[0], env.reset()[0])


class RebuildingPendulum(InvertedPendulumEnv):
    def __init__(self, behavior):
        super().__init__()
        self.behavior = behavior

    def reset(self, *, seed=None, options=None):
        if self.behavior == "overwrite in reset":
            self.model.body("cart").mass = 2.0
        elif self.behavior != "overwrite in step":
            spec = mujoco.MjSpec.from_file(self.fullpath)
            if self.behavior == "add a body":
                spec.body("cart").add_body(name="flag").add_geom(size=[0.01] * 3, contype=0)
            self.model = spec.compile()
            self.data = mujoco.MjData(self.model)
        return super().reset(seed=seed, options=options)

    def step(self, action):
        if self.behavior == "overwrite in step":
            self.model.body("cart").mass = 2.0
        observation, _, *rest = super().step(action)
        return observation, float(self.model.body("cart").mass[0]), *rest


gymnasium.register("RebuildingPendulum-v0", RebuildingPendulum, max_episode_steps=1)


@pytest.mark.parametrize("behavior", ["rebuild", "add a body", "overwrite in reset"])
def test_values_survive_a_reset_that_replaces_the_model(behavior):
    task = drlib.GymTask(id="RebuildingPendulum-v0", options={"behavior": behavior})
    randomize = {"cart.mass": Uniform(8, 8)}
    env = drlib.Randomize(gymnasium.make(task.id, **task.options), randomize)
    for _ in range(2):
        env.reset()
        assert env.step(np.zeros(1))[1] == 8

    def policy(observations):
        return np.zeros((len(observations), 1))

    assert drlib.evaluate(policy, task, 2, randomize=randomize)["return"].tolist() == [8, 8]
    assert drlib.evaluate(policy, drlib.changed(task, {"cart.mass": 8}), 1)["return"][0] == 8


def test_a_step_that_overwrites_the_draw_is_refused():
    env = gymnasium.make("RebuildingPendulum-v0", behavior="overwrite in step")
    env = drlib.Randomize(env, {"cart.mass": Uniform(8, 8)})
    env.reset()
    with pytest.raises(ValueError, match=r"overwrites its model in step.*cart\.mass"):
        env.step(np.zeros(1))


def make_model(header="", ground="", second_ground="", foot="", arm="", actuators=""):
    return mujoco.MjModel.from_xml_string(f"""<mujoco>{header}<worldbody>
    <geom name="floor" type="plane" size="0 0 1" {ground}/>{second_ground}
    <body name="post" pos="9 0 0"><geom size=".1" contype="0" conaffinity="0"/></body>
    <body name="base"><freejoint/><geom name="foot" size=".1" {foot}/>
      <body><joint name="shoulder"/><geom size=".01" contype="0" conaffinity="0"/>
        <body><joint name="elbow"/><geom name="arm" size=".1" pos=".05 0 0" {arm}/></body>
    </body></body></worldbody><actuator>{actuators}</actuator></mujoco>""")


def list_contacts(model):
    data = mujoco.MjData(model)
    mujoco.mj_fwdPosition(model, data)
    return {
        frozenset(model.geom(geom).name for geom in contact.geom): np.concatenate(
            (contact.friction, [contact.dim], contact.solref, contact.solimp)
        )
        for contact in data.contact
    }


GEOM_ATTRIBUTES = st.builds(
    'friction="{}" priority="{}" condim="{}"'.format,
    st.sampled_from([0.3, 1.0, 2.0]),
    st.sampled_from([0, 0, 0, 1]),
    st.sampled_from([3, 3, 3, 1, 6]),
)
RAMP = '<geom name="ramp" type="box" size="1 1 .01" {}/>'


@given(
    rule=st.sampled_from(["max", "min", "geometric"]),
    attributes=st.tuples(*[GEOM_ATTRIBUTES] * 4),
    has_ramp=st.booleans(),
    values=st.dictionaries(
        st.sampled_from(["floor", "foot"]), st.sampled_from([0.1, 0.7, 3.0]), min_size=1
    ),
)
def test_friction_reaches_its_ground_contacts_and_no_others(rule, attributes, has_ramp, values):
    ground, ramp, foot, arm = attributes
    model = make_model(
        f'<option fricmix="{rule}"/>', ground, RAMP.format(ramp) * has_ramp, foot, arm
    )
    before, refusal = list_contacts(model), ""
    try:
        change_model(model, {f"{geom}.friction": value for geom, value in values.items()})
    except ValueError as error:
        refusal = str(error)
    if refusal:
        assert "<pair>" in refusal or "no frictional geom" in refusal
        return
    for geoms, after in list_contacts(model).items():
        expected = before[geoms].copy()
        if geoms == {"foot", "arm"} or expected[5] == 1:
            continue
        for geom in ("floor", "foot"):
            if geom in geoms and geom in values:
                expected[:2] = values[geom]
        np.testing.assert_allclose(after, expected)


def test_draw_for_one_ground_leaves_the_other_ground_and_self_contacts():
    model = make_model(second_ground=RAMP.format('friction="0.5"'), arm='friction="1.5"')
    before = list_contacts(model)
    change_model(model, {"floor.friction": 0.2})
    frictions = {geoms: values[0] for geoms, values in list_contacts(model).items()}
    assert len(frictions) == 5
    assert frictions == {g: 0.2 if "floor" in g else values[0] for g, values in before.items()}


@pytest.mark.parametrize(
    ("slots", "name", "message"),
    [
        (dict.fromkeys(("ground", "foot", "arm"), 'condim="1"'), "floor.friction", "no frictional"),
        ({"header": '<option><flag override="enable"/></option>'}, "foot.friction", "override"),
        ({"header": '<option><flag damper="disable"/></option>'}, "elbow.damping", "damper"),
        ({"header": '<option><flag gravity="disable"/></option>'}, "world.gravity", "flag gravity"),
        ({}, "post.mass", "no body 'post'"),
        (
            {"actuators": '<pid joint="elbow" input="pos ff"/>'},
            "elbow.motor_strength",
            "feedforward",
        ),
    ],
)
def test_parameter_without_effect_is_refused_and_not_offered(slots, name, message):
    with pytest.raises(ValueError, match=message):
        change_model(make_model(**slots), {name: 0.5})
    assert name not in [parameter.name for parameter in all_parameters(make_model(**slots))]


@pytest.mark.parametrize(
    "actuator",
    [
        '<pid joint="elbow" kp="10" kv="1" ki="2"/>',
        '<position jointinparent="elbow" kp="10" forcerange="-1 1"/>',
        '<damper joint="elbow" kv="3" ctrlrange="0 1"/>',
        '<cylinder joint="elbow" area="2" bias="1 2 3"/>',
        '<muscle joint="elbow" force="50" lengthrange="-1 1"/>',
        '<muscle joint="elbow" scale="9e7" lengthrange="-1 1"/>',
        '<dcmotor joint="elbow" motorconst="2" resistance="5"/>',
        '<dcmotor joint="elbow" motorconst="2" resistance="5" input="pos"'
        ' controller="9 1 2 0 0 3"/>',
        '<motor tendon="cable"/>',
    ],
)
def test_motor_strength_scales_each_actuator_kind(actuator):
    header = '<tendon><fixed name="cable"><joint joint="elbow" coef="2"/></fixed></tendon>'
    torques = []
    for changes in ({}, {"elbow.motor_strength": 2}):
        model = make_model(header, actuators='<motor joint="elbow"/>' + actuator)
        change_model(model, changes)
        data = mujoco.MjData(model)
        data.ctrl[:], data.act[:], data.qpos[-1], data.qvel[-1] = 0.5, 0.3, 0.1, -0.2
        mujoco.mj_forward(model, data)
        torques.append(data.qfrc_actuator[-1])
    assert abs(torques[0] - 0.5) > 0.1
    assert torques[1] == pytest.approx(2 * torques[0])


@dataclass(frozen=True)
class CustomHopper(drlib.Hopper):
    calls_delay: bool = False

    def robots(self, size, rng, randomize):
        return CustomHoppers(self, MujocoEngine(self.model(), size), rng, randomize)


class CustomHoppers(_Hoppers):
    def advance(self, actions, ids):
        self.engine.ctrl[:] = self.disturbances.delay(actions) if self.task.calls_delay else actions
        return np.zeros(self.size), self.engine.step(4, ids)


@pytest.mark.parametrize("calls_delay", [False, True])
def test_latency_applies_once_to_a_task_subclass(calls_delay):
    task = CustomHopper({"world.latency": drlib.Hopper.control_period}, calls_delay)
    robots = task.robots(1, np.random.default_rng(0), None)
    robots.reset()
    controls = []
    for action in (0.5, 0.0, 0.0):
        robots.step(np.full((1, 3), action))
        controls.append(robots.engine.ctrl[0, 0])
    assert controls == [0, 0.5, 0]
