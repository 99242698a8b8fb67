<!-- Unitree Go2, as trained in Isaac Gym. Fixed links are merged and shapes simplified.
     Masses, inertias, joints and limits are Unitree Robotics' figures, from unitree_rl_gym
     (BSD-3-Clause; see LICENSE-unitree.txt). The walking task adds the floor and the motors. -->
<mujoco model="go2">
  <compiler angle="radian"/>
  <option timestep="0.005"/>
  <worldbody>
    <body name="base" pos="0 0 0.42">
      <inertial mass="6.923" pos="0.0211894 0 -0.00537167"
        fullinertia="0.0245024 0.0982429 0.107163 0.00012166 0.0014957 -3.12e-05"/>
      <freejoint/>
      <geom name="trunk" type="box" size="0.1881 0.04675 0.057"/>
      <geom name="head" size="0.047" pos="0.293 0 -0.06"/>
      <body name="FL_hip" pos="0.1934 0.0465 0">
        <inertial mass="0.678" pos="-0.0054 0.00194 -0.000105"
          fullinertia="0.00048 0.000884 0.000596 -3.01e-06 1.11e-06 -1.42e-06"/>
        <joint name="FL_hip_joint" axis="1 0 0" range="-1.0472 1.0472" actuatorfrcrange="-23.7 23.7"/>
        <body name="FL_thigh" pos="0 0.0955 0">
          <inertial mass="1.152" pos="-0.00374 -0.0223 -0.0327"
            fullinertia="0.00584 0.0058 0.00103 8.72e-05 -0.000289 0.000808"/>
          <joint name="FL_thigh_joint" axis="0 1 0" range="-1.5708 3.4907" actuatorfrcrange="-23.7 23.7"/>
          <geom name="FL_thigh" type="capsule" size="0.015" fromto="0 0 -0.05 0 0 -0.2"/>
          <body name="FL_calf" pos="0 0 -0.213">
            <inertial mass="0.194" pos="0.0043501 -0.000773969 -0.135206"
              fullinertia="0.00139458 0.00141551 4.34837e-05 5.09654e-07 1.47596e-07 1.1314e-05"/>
            <joint name="FL_calf_joint" axis="0 1 0" range="-2.7227 -0.83776" actuatorfrcrange="-35.55 35.55"/>
            <geom name="FL_foot" size="0.022" pos="-0.002 0 -0.213"/>
          </body>
        </body>
      </body>
      <body name="FR_hip" pos="0.1934 -0.0465 0">
        <inertial mass="0.678" pos="-0.0054 -0.00194 -0.000105"
          fullinertia="0.00048 0.000884 0.000596 3.01e-06 1.11e-06 1.42e-06"/>
        <joint name="FR_hip_joint" axis="1 0 0" range="-1.0472 1.0472" actuatorfrcrange="-23.7 23.7"/>
        <body name="FR_thigh" pos="0 -0.0955 0">
          <inertial mass="1.152" pos="-0.00374 0.0223 -0.0327"
            fullinertia="0.00584 0.0058 0.00103 -8.72e-05 -0.000289 -0.000808"/>
          <joint name="FR_thigh_joint" axis="0 1 0" range="-1.5708 3.4907" actuatorfrcrange="-23.7 23.7"/>
          <geom name="FR_thigh" type="capsule" size="0.015" fromto="0 0 -0.05 0 0 -0.2"/>
          <body name="FR_calf" pos="0 0 -0.213">
            <inertial mass="0.194" pos="0.0043501 0.000773969 -0.135206"
              fullinertia="0.00139458 0.00141551 4.34837e-05 -5.09654e-07 1.47596e-07 -1.1314e-05"/>
            <joint name="FR_calf_joint" axis="0 1 0" range="-2.7227 -0.83776" actuatorfrcrange="-35.55 35.55"/>
            <geom name="FR_foot" size="0.022" pos="-0.002 0 -0.213"/>
          </body>
        </body>
      </body>
      <body name="RL_hip" pos="-0.1934 0.0465 0">
        <inertial mass="0.678" pos="0.0054 0.00194 -0.000105"
          fullinertia="0.00048 0.000884 0.000596 3.01e-06 -1.11e-06 -1.42e-06"/>
        <joint name="RL_hip_joint" axis="1 0 0" range="-1.0472 1.0472" actuatorfrcrange="-23.7 23.7"/>
        <body name="RL_thigh" pos="0 0.0955 0">
          <inertial mass="1.152" pos="-0.00374 -0.0223 -0.0327"
            fullinertia="0.00584 0.0058 0.00103 8.72e-05 -0.000289 0.000808"/>
          <joint name="RL_thigh_joint" axis="0 1 0" range="-0.5236 4.5379" actuatorfrcrange="-23.7 23.7"/>
          <geom name="RL_thigh" type="capsule" size="0.015" fromto="0 0 -0.05 0 0 -0.2"/>
          <body name="RL_calf" pos="0 0 -0.213">
            <inertial mass="0.194" pos="0.0043501 -0.000773969 -0.135206"
              fullinertia="0.00139458 0.00141551 4.34837e-05 5.09654e-07 1.47596e-07 1.1314e-05"/>
            <joint name="RL_calf_joint" axis="0 1 0" range="-2.7227 -0.83776" actuatorfrcrange="-35.55 35.55"/>
            <geom name="RL_foot" size="0.022" pos="-0.002 0 -0.213"/>
          </body>
        </body>
      </body>
      <body name="RR_hip" pos="-0.1934 -0.0465 0">
        <inertial mass="0.678" pos="0.0054 -0.00194 -0.000105"
          fullinertia="0.00048 0.000884 0.000596 -3.01e-06 -1.11e-06 1.42e-06"/>
        <joint name="RR_hip_joint" axis="1 0 0" range="-1.0472 1.0472" actuatorfrcrange="-23.7 23.7"/>
        <body name="RR_thigh" pos="0 -0.0955 0">
          <inertial mass="1.152" pos="-0.00374 0.0223 -0.0327"
            fullinertia="0.00584 0.0058 0.00103 -8.72e-05 -0.000289 -0.000808"/>
          <joint name="RR_thigh_joint" axis="0 1 0" range="-0.5236 4.5379" actuatorfrcrange="-23.7 23.7"/>
          <geom name="RR_thigh" type="capsule" size="0.015" fromto="0 0 -0.05 0 0 -0.2"/>
          <body name="RR_calf" pos="0 0 -0.213">
            <inertial mass="0.194" pos="0.0043501 0.000773969 -0.135206"
              fullinertia="0.00139458 0.00141551 4.34837e-05 -5.09654e-07 1.47596e-07 -1.1314e-05"/>
            <joint name="RR_calf_joint" axis="0 1 0" range="-2.7227 -0.83776" actuatorfrcrange="-35.55 35.55"/>
            <geom name="RR_foot" size="0.022" pos="-0.002 0 -0.213"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
