<!-- Unitree H1_2 with 12 joints, as trained in Isaac Gym. Fixed links are merged and shapes simplified.
     Masses, inertias, joints and limits are Unitree Robotics' figures, from unitree_rl_gym
     (BSD-3-Clause; see LICENSE-unitree.txt). The walking task adds the floor and the motors. -->
<mujoco model="h1_2">
  <compiler angle="radian"/>
  <option timestep="0.0025"/>
  <default>
    <joint armature="0.001"/>
    <!-- With 0.001 the explicit PD is unstable here (Kd dt / inertia is 2.7) and a lifted foot
         chatters at 10 rad/s. This is the value in Unitree's MuJoCo model. -->
    <default class="ankle_roll">
      <joint armature="0.01"/>
    </default>
  </default>
  <worldbody>
    <body name="base" pos="0 0 1.05">
      <inertial mass="36.56959" pos="0.0220394 0.00128323 0.183297"
        fullinertia="1.73008 1.20087 0.90153 0.000958919 0.0637592 -0.00203199"/>
      <freejoint/>
      <geom name="pelvis" size="0.05"/>
      <geom name="torso" type="box" size="0.04 0.08 0.05" pos="0 0 0.15"/>
      <body name="left_hip_yaw" pos="0 0.0875 -0.1632">
        <inertial mass="2.829" pos="0 -0.026197 0.006647"
          fullinertia="0.00455361 0.00568873 0.00354891 5.58464e-09 8.16838e-07 -0.000345157"/>
        <joint name="left_hip_yaw_joint" axis="0 0 1" range="-0.43 0.43" actuatorfrcrange="-200 200"/>
        <body name="left_hip_pitch" pos="0 0.0755 0">
          <inertial mass="2.92" pos="-0.00781 -0.004724 -6.3e-05"
            fullinertia="0.0055947 0.00386258 0.00445056 0.000143308 -1.18457e-05 -9.60673e-06"/>
          <joint name="left_hip_pitch_joint" axis="0 1 0" range="-3.14 2.5" actuatorfrcrange="-200 200"/>
          <body name="left_hip_roll" pos="0 0 0">
            <inertial mass="4.962" pos="0.004171 -0.008576 -0.194509"
              fullinertia="0.0463059 0.0479554 0.00891452 -0.00032262 -0.0011997 0.000288147"/>
            <joint name="left_hip_roll_joint" axis="1 0 0" range="-0.43 3.14" actuatorfrcrange="-200 200"/>
            <body name="left_knee" pos="0 0 -0.4">
              <inertial mass="3.839" pos="0.000179 0.000121 -0.168936"
                fullinertia="0.0390024 0.0390424 0.00502983 -7.23602e-05 -0.00079451 -1.86621e-05"/>
              <joint name="left_knee_joint" axis="0 1 0" range="-0.26 2.05" actuatorfrcrange="-300 300"/>
              <geom name="left_shin" type="capsule" size="0.02 0.1" pos="0 0 -0.2"/>
              <body name="left_ankle_pitch" pos="0 0 -0.4">
                <inertial mass="0.102" pos="-0.000294 0 -0.010794"
                  fullinertia="2.3944e-05 2.1837e-05 1.3414e-05 0 1.21e-07 0"/>
                <joint name="left_ankle_pitch_joint" axis="0 1 0" range="-0.897334 0.523598" actuatorfrcrange="-60 60"/>
                <body name="left_ankle_roll" pos="0 0 -0.02">
                  <inertial mass="0.747" pos="0.029589 0 -0.015973"
                    fullinertia="0.000648831 0.00343534 0.00358326 0 0.00015838 0"/>
                  <joint name="left_ankle_roll_joint" class="ankle_roll" axis="1 0 0" range="-0.261799 0.261799" actuatorfrcrange="-40 40"/>
                  <geom name="left_heel" type="capsule" size="0.005" fromto="-0.08 -0.038 -0.04 -0.08 0.038 -0.04"/>
                  <geom name="left_toe" type="capsule" size="0.005" fromto="0.17 -0.021 -0.04 0.17 0.021 -0.04"/>
                  <geom name="left_sole_1" type="capsule" size="0.005" fromto="-0.078 -0.038 -0.04 0.132 -0.038 -0.04"/>
                  <geom name="left_sole_2" type="capsule" size="0.005" fromto="-0.078 0.038 -0.04 0.132 0.038 -0.04"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="right_hip_yaw" pos="0 -0.0875 -0.1632">
        <inertial mass="2.829" pos="0 0.026197 0.006647"
          fullinertia="0.00455361 0.00568873 0.00354891 -5.58464e-09 8.16838e-07 0.000345157"/>
        <joint name="right_hip_yaw_joint" axis="0 0 1" range="-0.43 0.43" actuatorfrcrange="-200 200"/>
        <body name="right_hip_pitch" pos="0 -0.0755 0">
          <inertial mass="2.92" pos="-0.00781 0.004724 -6.3e-05"
            fullinertia="0.0055947 0.00386258 0.00445056 -0.000143308 -1.18457e-05 9.60673e-06"/>
          <joint name="right_hip_pitch_joint" axis="0 1 0" range="-3.14 2.5" actuatorfrcrange="-200 200"/>
          <body name="right_hip_roll" pos="0 0 0">
            <inertial mass="4.962" pos="0.004171 0.008576 -0.194509"
              fullinertia="0.0463059 0.0479554 0.00891452 0.00032262 -0.0011997 -0.000288147"/>
            <joint name="right_hip_roll_joint" axis="1 0 0" range="-3.14 0.43" actuatorfrcrange="-200 200"/>
            <body name="right_knee" pos="0 0 -0.4">
              <inertial mass="3.839" pos="0.000179 -0.000121 -0.168936"
                fullinertia="0.0390024 0.0390424 0.00502983 7.23602e-05 -0.00079451 1.86621e-05"/>
              <joint name="right_knee_joint" axis="0 1 0" range="-0.26 2.05" actuatorfrcrange="-300 300"/>
              <geom name="right_shin" type="capsule" size="0.02 0.1" pos="0 0 -0.2"/>
              <body name="right_ankle_pitch" pos="0 0 -0.4">
                <inertial mass="0.102" pos="-0.000294 0 -0.010794"
                  fullinertia="2.3944e-05 2.1837e-05 1.3414e-05 0 1.21e-07 0"/>
                <joint name="right_ankle_pitch_joint" axis="0 1 0" range="-0.897334 0.523598" actuatorfrcrange="-60 60"/>
                <body name="right_ankle_roll" pos="0 0 -0.02">
                  <inertial mass="0.747" pos="0.029589 0 -0.015973"
                    fullinertia="0.000648831 0.00343534 0.00358326 0 0.00015838 0"/>
                  <joint name="right_ankle_roll_joint" class="ankle_roll" axis="1 0 0" range="-0.261799 0.261799" actuatorfrcrange="-40 40"/>
                  <geom name="right_heel" type="capsule" size="0.005" fromto="-0.08 -0.038 -0.04 -0.08 0.038 -0.04"/>
                  <geom name="right_toe" type="capsule" size="0.005" fromto="0.17 -0.021 -0.04 0.17 0.021 -0.04"/>
                  <geom name="right_sole_1" type="capsule" size="0.005" fromto="-0.078 -0.038 -0.04 0.132 -0.038 -0.04"/>
                  <geom name="right_sole_2" type="capsule" size="0.005" fromto="-0.078 0.038 -0.04 0.132 0.038 -0.04"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
