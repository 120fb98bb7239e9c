#!/usr/bin/env bash
# Spreads a sweep over a Slurm job array, and joins the parts when every task has ended. See docs/clusters.md.
set -euo pipefail

if [[ $# -lt 2 || ! $1 =~ ^[1-9][0-9]*(%[1-9][0-9]*)?$ ]]; then
    echo "usage: $0 PARTS[%AT_ONCE] BENCH.toml [flags of warpwatch compare]" >&2
    exit 2
fi
here=$(dirname "$0")
parts=$1
shift
# More options for the array's sbatch, such as "--gpus=h100:1 --time=30". Empty asks for no GPU.
read -ra options <<< "${PART_OPTIONS---gpus=1}"

array=$(sbatch --parsable --array="1-$parts" "${options[@]}" "$here/part.sbatch" "$@")
array=${array%%;*} # Slurm may add the cluster's name.
# Not afterok: a part with a wrong kernel exits with 1, and still belongs in the report.
join=$(sbatch --parsable --dependency="afterany:$array" "$here/join.sbatch" "sweep-$array")
echo "Job $array measures, and job ${join%%;*} then writes sweep-$array/report.html"
