#!/usr/bin/env bash
#SBATCH --job-name=morf
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=04:00:00
#
# Runs a morf command on a Ray cluster made of this allocation. With morf_dist's Python on PATH:
#   sbatch deploy/slurm.sh enroll /shared/photos /shared/gallery --rejects /shared/rejects.csv
set -euo pipefail
umask 077

# The token travels in the environment alone, where other users cannot read it.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token
# Ray sends one report even when statistics are off, so that one goes nowhere.
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/

head=$SLURMD_NODENAME
port=$((20000 + SLURM_JOB_ID % 10000))
export RAY_ADDRESS=$head:$port

# Runs on each node, with a private folder that is removed when the step ends.
node() {
  folder=$(mktemp -d /tmp/morf-XXXXXX)
  trap 'rm -rf "$folder"' EXIT
  # Without this file at home, Ray asks cloud metadata addresses where it is running.
  echo '{}' >"$folder/ray_bootstrap_config.yaml"
  export PYTHONUSERBASE=${PYTHONUSERBASE:-$HOME/.local}
  export HOME=$folder XDG_CACHE_HOME=$folder/cache
  ray start --block --temp-dir="$folder/ray" --num-cpus="$SLURM_CPUS_ON_NODE" "$@" >/dev/null
}
export -f node

# Signals the steps below, not this script, and lets them clean up.
trap 'scancel --signal=TERM "$SLURM_JOB_ID"; wait' EXIT

srun --nodes=1 --ntasks=1 --nodelist="$head" \
  bash -c 'node "$@"' - --head --port="$port" --include-dashboard=false &
if ((SLURM_JOB_NUM_NODES > 1)); then
  workers=$((SLURM_JOB_NUM_NODES - 1))
  # The job goes on if a worker is lost.
  srun --nodes="$workers" --ntasks="$workers" --exclude="$head" --no-kill --kill-on-bad-exit=0 \
    --wait=0 bash -c 'node "$@"' - --address="$RAY_ADDRESS" &
fi

timeout 300 python - <<'PYTHON' || { echo "Error: Ray did not start on every node" >&2; exit 1; }
import os, time, ray

ray.init(logging_level="error")
while sum(node["Alive"] for node in ray.nodes()) < int(os.environ["SLURM_JOB_NUM_NODES"]):
    time.sleep(1)
PYTHON

python -m morf_dist.cli.job "$@" --cluster "$RAY_ADDRESS"
