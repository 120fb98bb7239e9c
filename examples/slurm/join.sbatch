#!/usr/bin/env bash
#SBATCH --job-name=warpwatch-report
# Joins the parts in a folder. It needs no GPU.
set -euo pipefail

warpwatch report "$1"/part-*.json --json "$1/results.json" --html "$1/report.html"
