#!/usr/bin/env bash
#SBATCH --job-name=warpwatch
#SBATCH --requeue
#SBATCH --open-mode=append
# One task of the array. Its arguments are those of `warpwatch compare`.
set -euo pipefail

folder=sweep-$SLURM_ARRAY_JOB_ID
mkdir -p "$folder"
# With exec, Slurm's SIGTERM reaches warpwatch, which saves what it has.
exec warpwatch compare "$@" --shard slurm --json "$folder/part-$SLURM_ARRAY_TASK_ID.json"
