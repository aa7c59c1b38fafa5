"""Inputs for two of Debian's real applications. Each function writes them to a folder and gives the command."""

import subprocess

MELT = """
lattice fcc 0.8442
region box block 0 10 0 10 0 10
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.5 1 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
fix step all nve
run {steps}
print "energy $(etotal)"
"""
WATER = """
#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
water
[ molecules ]
"""
DYNAMICS = """
nsteps = {steps}
coulombtype = PME
rcoulomb = 0.9
rvdw = 0.9
tcoupl = v-rescale
tc-grps = System
tau-t = 0.1
ref-t = 300
"""


def lammps(folder, steps):
    """4,000 Lennard-Jones atoms."""
    (folder / "melt.in").write_text(MELT.format(steps=steps))
    return ["lmp", "-in", str(folder / "melt.in"), "-log", "none"]


def gromacs(folder, steps):
    """About 1,000 molecules of water, with particle-mesh Ewald."""
    (folder / "topol.top").write_text(WATER)
    (folder / "grompp.mdp").write_text(DYNAMICS.format(steps=steps))
    for words in ["solvate -cs spc216 -box 3.2 -p topol.top -o conf.gro", "grompp -o water.tpr"]:
        subprocess.run(["gmx", *words.split()], cwd=folder, capture_output=True, check=True)
    return ["gmx_mpi", "-nobackup", "mdrun", "-ntomp", "1", "-notunepme", "-deffnm", str(folder / "water")]
