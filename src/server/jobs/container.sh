#!/bin/bash
# Runs a job's command in its image, with Apptainer or Podman, as the job's owner on the job's node.
# containers.cpp puts the job's own values in place of the next line, and reads the three exit codes back.
image='' variables=() sources=() targets=() modes=() interpreter=() script=''
no_runtime=117 no_image=118 no_mount=119

fail() {
  echo "bursar: $2" >&2
  exit "$1"
}

has() { type -P "$1" >/dev/null; }

# add_mount SOURCE [TARGET [MODE]]: the first for a target wins. Both runtimes read --mount as a row of CSV.
declare -A mounted=([/]=1)
options=()
add_mount() {
  local source target
  [[ -e $1 ]] || fail $no_mount "there is nothing at $1 to mount: make it, or change --mount"
  source=$(realpath --no-symlinks -- "$1")
  target=$(realpath --no-symlinks --canonicalize-missing -- "${2:-$source}")
  [[ -z ${mounted[$target]-} ]] || return 0
  mounted[$target]=1
  options+=(--mount "type=bind,\"source=${source//\"/\"\"}\",\"destination=${target//\"/\"\"}\"${3:+,$3}")
}

for place in "${!sources[@]}"; do add_mount "${sources[place]}" "${targets[place]}" "${modes[place]}"; done
socket=${BURSAR_SERVER#unix:}
[[ -S $socket ]] || socket=
for folder in "$HOME" "$PWD" "$BURSAR_CHECKPOINT_DIR" "${socket%/*}"; do # A server makes its socket anew at each start.
  [[ ! -d $folder ]] || add_mount "$folder"
done
if [[ -n $script ]]; then
  base64 --decode <<<"$script" >"$0.$$" && mv -- "$0.$$" "$0.inside" || exit
  add_mount "$0.inside" "" ro
  set -- "${interpreter[@]}" "$0.inside" "$@"
fi

# The job's own variables come as APPTAINERENV_NAME, so that they do not steer the runtime.
for name in "${!BURSAR_@}" CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER MASTER_ADDR MASTER_PORT NNODES NODE_RANK \
  SLURM_JOB_ID SLURM_STEP_ID SLURM_CLUSTER_NAME SLURMD_NODENAME; do
  [[ -v $name ]] || continue
  export "APPTAINERENV_$name=${!name}"
  variables+=("$name")
done
has_gpus=false
[[ -z ${CUDA_VISIBLE_DEVICES-} || ! -e /dev/nvidiactl ]] || has_gpus=true
[[ -d ${XDG_RUNTIME_DIR-} ]] || unset XDG_RUNTIME_DIR # It goes when its owner logs out.

with_apptainer() {
  local action=exec
  (($# > 0)) || action=run
  [[ -e $image || $image == *:/* || $image == *-archive:* ]] || image=docker://$image
  ! $has_gpus || options+=(--nv)
  options+=(--cleanenv --no-eval --no-mount "home,cwd" --pwd "$PWD")
  [[ ! -d $HOME ]] || options+=(--home "$HOME")
  apptainer "$action" "${options[@]}" "$image" "$@"
  local code=$?
  if ((code == 255)); then # Its own failure, unless it was the command's.
    apptainer --silent exec "${options[@]}" "$image" true &>/dev/null
    (($? != 255)) || fail $no_image "Apptainer cannot run the image $image"
  fi
  return $code
}

podman=(podman --cgroup-manager=cgroupfs) # systemd would move the container out of the job's cgroup.

with_podman() {
  local name inside exported=() id
  id=$("${podman[@]}" image inspect --format '{{.Id}}' -- "$image" 2>/dev/null) ||
    id=$("${podman[@]}" pull --quiet -- "$image") || fail $no_image "Podman cannot get the image $image"
  add_mount /dev/shm # Its own has 64 MB, too little for NCCL and for a DataLoader.
  add_mount /etc/hosts "" ro # So that it knows the job's other nodes as this one does.
  options+=(--env "HOME=$HOME")
  for name in "${variables[@]}"; do
    inside=APPTAINERENV_$name
    case $name in
      PATH | HOME | TMPDIR | XDG_* | LD_* | CONTAINER* | *UID | PPID) options+=(--env "$name=${!inside}") ;;
      *) exported+=("$name=${!inside}") options+=(--env "$name") ;; # Anyone can read a command line.
    esac
  done
  ! $has_gpus || options+=(--device nvidia.com/gpu=all)
  ((EUID == 0)) || options+=(--userns keep-id --group-add keep-groups)
  (($# == 0)) || options+=(--entrypoint "")
  # Its name is the same in each run, so that this one clears away what a kill left of the last.
  name=bursar-$BURSAR_JOB_ID-${NODE_RANK:-0}-$(cksum <<<"$BURSAR_CHECKPOINT_DIR" | cut --delimiter ' ' --fields 1)
  (
    set -- "${podman[@]}" run --rm --replace --name "$name" --cgroups no-conmon --log-driver none \
      --pid host --network host --no-hosts --uts host --ulimit host --security-opt label=disable \
      --umask "$(umask)" --workdir "$PWD" "${options[@]}" "$id" "$@"
    eval "unset ${exported[*]%%=*}; export ${exported[*]@Q}" # Last, since they may be named as this script's own are.
    exec "$@"
  )
  local code=$?
  ((code != 125)) || fail $no_runtime "Podman cannot start the container" # By its own convention.
  return $code
}

if [[ $image == /* || $image == .* || $image == *.sif || $image =~ ^(oras|library|shub):// || -f $image ]]; then
  [[ $image == *://* || -e $image ]] || fail $no_image "there is no image at $image"
  has apptainer || fail $no_runtime "the image $image needs Apptainer, which is not on PATH on $HOSTNAME"
  with_apptainer "$@"
elif has apptainer && ! "${podman[@]}" image exists -- "$image" 2>/dev/null; then
  with_apptainer "$@"
elif has podman; then
  with_podman "$@"
else
  fail $no_runtime "an image needs Apptainer or Podman, and neither is on PATH on $HOSTNAME"
fi
code=$?
((code < no_runtime || code > no_mount)) || fail 1 "the command exited with $code"
exit $code
