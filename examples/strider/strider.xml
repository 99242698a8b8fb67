<!-- A made-up quadruped of 26 kg whose knees point inward. It is written as robot files usually
     are: with meshes, jointless bodies, motors and a floor. -->
<mujoco model="strider">
  <compiler angle="radian" meshdir="meshes"/>
  <default>
    <joint axis="0 1 0" armature="0.02" damping="0.05"/>
    <motor ctrlrange="-60 60"/>
    <default class="looks">
      <geom contype="0" conaffinity="0"/>
    </default>
  </default>
  <asset>
    <mesh file="hull.obj"/>
    <mesh file="hoof.obj"/>
  </asset>
  <worldbody>
    <geom name="ground" type="plane" size="0 0 1"/>
    <body name="chassis" pos="0 0 0.6">
      <freejoint/>
      <geom type="mesh" mesh="hull" mass="14" rgba="0.9 0.6 0 1"/>
      <body name="fore_port_shoulder" pos="0.27 0.1 0">
        <joint name="fore_port_splay" axis="1 0 0" range="-0.7 0.7"/>
        <geom class="looks" type="cylinder" size="0.045 0.04" zaxis="1 0 0" mass="1.2"/>
        <body name="fore_port_femur" pos="0 0.08 0">
          <joint name="fore_port_swing" range="-2 2"/>
          <geom type="capsule" size="0.024" fromto="0 0 0 0 0 -0.24" mass="1.3"/>
          <body name="fore_port_tibia" pos="0 0 -0.26">
            <joint name="fore_port_knee" range="-2.5 -0.3"/>
            <geom type="capsule" size="0.016" fromto="0 0 -0.02 0 0 -0.21" mass="0.4"/>
            <body name="fore_port_hoof" pos="0 0 -0.28">
              <geom type="mesh" mesh="hoof" mass="0.1"/>
            </body>
          </body>
        </body>
      </body>
      <body name="fore_starboard_shoulder" pos="0.27 -0.1 0">
        <joint name="fore_starboard_splay" axis="1 0 0" range="-0.7 0.7"/>
        <geom class="looks" type="cylinder" size="0.045 0.04" zaxis="1 0 0" mass="1.2"/>
        <body name="fore_starboard_femur" pos="0 -0.08 0">
          <joint name="fore_starboard_swing" range="-2 2"/>
          <geom type="capsule" size="0.024" fromto="0 0 0 0 0 -0.24" mass="1.3"/>
          <body name="fore_starboard_tibia" pos="0 0 -0.26">
            <joint name="fore_starboard_knee" range="-2.5 -0.3"/>
            <geom type="capsule" size="0.016" fromto="0 0 -0.02 0 0 -0.21" mass="0.4"/>
            <body name="fore_starboard_hoof" pos="0 0 -0.28">
              <geom type="mesh" mesh="hoof" mass="0.1"/>
            </body>
          </body>
        </body>
      </body>
      <body name="hind_port_shoulder" pos="-0.27 0.1 0">
        <joint name="hind_port_splay" axis="1 0 0" range="-0.7 0.7"/>
        <geom class="looks" type="cylinder" size="0.045 0.04" zaxis="1 0 0" mass="1.2"/>
        <body name="hind_port_femur" pos="0 0.08 0">
          <joint name="hind_port_swing" range="-2 2"/>
          <geom type="capsule" size="0.024" fromto="0 0 0 0 0 -0.24" mass="1.3"/>
          <body name="hind_port_tibia" pos="0 0 -0.26">
            <joint name="hind_port_knee" range="0.3 2.5"/>
            <geom type="capsule" size="0.016" fromto="0 0 -0.02 0 0 -0.21" mass="0.4"/>
            <body name="hind_port_hoof" pos="0 0 -0.28">
              <geom type="mesh" mesh="hoof" mass="0.1"/>
            </body>
          </body>
        </body>
      </body>
      <body name="hind_starboard_shoulder" pos="-0.27 -0.1 0">
        <joint name="hind_starboard_splay" axis="1 0 0" range="-0.7 0.7"/>
        <geom class="looks" type="cylinder" size="0.045 0.04" zaxis="1 0 0" mass="1.2"/>
        <body name="hind_starboard_femur" pos="0 -0.08 0">
          <joint name="hind_starboard_swing" range="-2 2"/>
          <geom type="capsule" size="0.024" fromto="0 0 0 0 0 -0.24" mass="1.3"/>
          <body name="hind_starboard_tibia" pos="0 0 -0.26">
            <joint name="hind_starboard_knee" range="0.3 2.5"/>
            <geom type="capsule" size="0.016" fromto="0 0 -0.02 0 0 -0.21" mass="0.4"/>
            <body name="hind_starboard_hoof" pos="0 0 -0.28">
              <geom type="mesh" mesh="hoof" mass="0.1"/>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="fore_port_splay"/>
    <motor joint="fore_port_swing"/>
    <motor joint="fore_port_knee"/>
    <motor joint="fore_starboard_splay"/>
    <motor joint="fore_starboard_swing"/>
    <motor joint="fore_starboard_knee"/>
    <motor joint="hind_port_splay"/>
    <motor joint="hind_port_swing"/>
    <motor joint="hind_port_knee"/>
    <motor joint="hind_starboard_splay"/>
    <motor joint="hind_starboard_swing"/>
    <motor joint="hind_starboard_knee"/>
  </actuator>
</mujoco>
