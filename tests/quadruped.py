"""A small quadruped's MJCF, with a slot wherever users' files differ."""

import drlib

LEGS = {"fl": "0.2 0.1 0", "fr": "0.2 -0.1 0", "hl": "-0.2 0.1 0", "hr": "-0.2 -0.1 0"}
JOINTS = [f"{leg}_{joint}" for leg in LEGS for joint in ("hip", "knee")]
SETTINGS = {"pose": {"*_hip": 0.5, "*_knee": -1.0}, "stiffness": 30, "damping": 0.6}
MOTOR = '<motor joint="{joint}" ctrlrange="-20 20"/>'
_LEG = """
<body name="{leg}_thigh" pos="{position}"><joint name="{leg}_hip" axis="0 1 0"/>
  <geom name="{leg}_femur" type="capsule" size=".015" fromto="0 0 0 0 0 -.15" mass=".5"/>
  <body name="{leg}_calf" pos="0 0 -.15"><joint name="{leg}_knee" axis="0 1 0" {knee}/>
    <geom name="{leg}_tibia" type="capsule" size=".012" fromto="0 0 0 0 0 -.12" mass=".2"/>
    <geom name="{leg}_toe" pos="0 0 -.15" size=".025" mass=".05" {toe}/></body></body>"""


def make_xml(
    header="",
    default="",
    ground='<geom name="ground" type="plane" size="0 0 1"/>',
    root="<freejoint/>",
    trunk="",
    knee="",
    toe="",
    actuator=MOTOR,
    per_leg="",
):
    legs = "".join(_LEG.format(leg=n, position=p, knee=knee, toe=toe) for n, p in LEGS.items())
    return f"""<mujoco><compiler angle="radian"/>{header}
    <default><joint armature=".01"/></default><default>{default}</default>
    <worldbody>{ground}<body name="trunk" pos="0 0 .4">{root}
      <geom name="shell" type="box" size=".25 .08 .04" mass="5"/>{legs}{trunk}</body></worldbody>
    <actuator>{"".join(actuator.format(joint=joint) for joint in JOINTS)}</actuator>
    {"".join(per_leg.format(leg=leg) for leg in LEGS)}</mujoco>"""


def load_robot(directory, name="robot.xml", settings=None, **slots):
    path = directory / name
    path.write_text(make_xml(**slots))
    return drlib.Robot(path, **SETTINGS | {"feet": ["*_toe"]} | (settings or {}))
