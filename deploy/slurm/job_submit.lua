-- Slurm's job_submit plugin for bursar. Jobs wait in a queue partition, which is down, and only bursar moves them to
-- its run partition. If your site has a job_submit.lua already, keep it: save this file beside it as bursar.lua, and end
-- yours, before any last `return`, with
--
--   BURSAR_PARTITIONS = { a100 = "a100-run", h100 = "h100-run" }
--   dofile("/etc/slurm/bursar.lua")
--
-- Your functions then see each job first.
local RUN_OF = BURSAR_PARTITIONS or { gpu = "gpu-run" }

local QUEUE_OF = {}
for queue, run in pairs(RUN_OF) do QUEUE_OF[run] = queue end
local site_submit, site_modify = slurm_job_submit, slurm_job_modify

-- bursar runs as root, or as SlurmUser, which is who runs this.
local function own_uid()
  local status = io.open("/proc/self/status")
  if status == nil then return 0 end
  local uid = status:read("*a"):match("\nUid:%s*(%d+)")
  status:close()
  return tonumber(uid)
end
local SLURM_UID = own_uid()

local function refuse(why)
  slurm.log_user("bursar: %s", why)
  return slurm.ESLURM_ACCESS_DENIED
end

local function first_among(set, list)
  for name in (list or ""):gmatch("[^,]+") do
    if set[name] then return name end
  end
end

local function refusal_of_run_partition(list)
  local run = first_among(QUEUE_OF, list)
  -- `bursar doctor` reads the version here.
  return run and "only bursar puts jobs in " .. run .. "; use partition " .. QUEUE_OF[run] .. " (plugin version 3)"
end

local function refusal_of_partitions(list)
  local why, queue = refusal_of_run_partition(list), first_among(RUN_OF, list)
  if why or queue == nil then return why end
  for name in list:gmatch("[^,]+") do
    if not RUN_OF[name] then return "name partition " .. queue .. " alone, or with others that bursar schedules" end
  end
end

-- A job that names none gets its reservation's, or else the default.
local function partition_of(job, partitions)
  if job.partition then return job.partition end
  local reservation = job.reservation and slurm.reservations[job.reservation:match("[^,]*")]
  local reserved = reservation and reservation.partition
  if reserved then
    job.partition = QUEUE_OF[reserved] or reserved
    return job.partition
  end
  for name, partition in pairs(partitions) do
    if partition.flag_default == 1 then return name end
  end
end

-- squeue cannot show a job's --signal, so it is read as sbatch reads it: the last one above the first command counts.
local function asked_signal(job)
  if job.script == nil then return nil end
  local signal = job.environment and job.environment["SBATCH_SIGNAL"]
  if signal then return signal end
  for line in job.script:gmatch("[^\n]+") do
    if line:match("^%s*[^%s#]") then break end
    local options = (line:match("^#SBATCH(%s.*)") or ""):gsub("[\"']", ""):gsub("#.*", "")
    for name, value in options:gmatch("%s%-%-(sig%a*)[=%s]%s*(%S+)") do
      if ("signal"):sub(1, #name) == name then signal = value end
    end
  end
  return signal
end

-- Notes for bursar, in AdminComment, which the job's owner cannot write.
local function add_marks(job)
  local marks = {}
  if job.time_min ~= slurm.NO_VAL then
    -- --time-min is the minimum runtime. Left in place, it would let backfill shorten the time limit.
    marks[#marks + 1] = string.format("min=%d", job.time_min)
    job.time_min = slurm.NO_VAL
  end
  if job.exc_nodes ~= nil then
    marks[#marks + 1] = "exclude=" .. job.exc_nodes:gsub("[^%w%[%]._-]", ",")
  end
  if job.min_mem_per_cpu ~= nil then marks[#marks + 1] = "percpu" end
  local signal = asked_signal(job)
  if signal and signal:match("^[%w:@]+$") and #signal < 32 then marks[#marks + 1] = "signal=" .. signal end
  if #marks == 0 then return end
  job.admin_comment = (job.admin_comment and job.admin_comment .. " " or "") .. "bursar{" .. table.concat(marks, ";") .. "}"
end

function slurm_job_submit(job, partitions, uid)
  local why = refusal_of_run_partition(job.partition)
  if why then return refuse(why) end
  local verdict = site_submit and site_submit(job, partitions, uid) or slurm.SUCCESS
  if verdict ~= slurm.SUCCESS then return verdict end

  local partition = partition_of(job, partitions)
  why = refusal_of_partitions(partition)
  if why then return refuse(why) end
  if not first_among(RUN_OF, partition) then return slurm.SUCCESS end
  if (job.het_job_offset or slurm.NO_VAL) ~= slurm.NO_VAL then
    return refuse("heterogeneous jobs cannot run in " .. partition .. "; ask for the same on every node")
  end
  if job.cron_job then
    return refuse("Slurm cannot move a job of scrontab out of " .. partition .. "; have one elsewhere call sbatch")
  end
  add_marks(job)
  return slurm.SUCCESS
end

-- bursar adds its reason to the comment as it last saw it, and takes it out when it starts the job. If the owner has
-- changed their text since, theirs stays.
local function keep_owners_comment(change, job)
  if change.comment == nil then return end
  local own = (job.comment or ""):gsub(" ?%[bursar: [^%[%]]*%]", "", 1)
  local reason = change.comment:match("%[bursar: [^%[%]]*%]$")
  if reason then
    change.comment = own == "" and reason or own .. " " .. reason
  elseif QUEUE_OF[change.partition] and own ~= "" then
    change.comment = own
  end
end

-- Slurm exempts a time limit that an administrator has set from the site's limits, but does not show that.
local function note_waived_time(change, job)
  if change.time_limit == slurm.NO_VAL or change.admin_comment ~= nil then return end
  local notes = job.admin_comment or ""
  if notes:find("waived", 1, true) then return end
  local marked, found = notes:gsub("bursar{", "bursar{waived;", 1)
  change.admin_comment = found > 0 and marked or (notes == "" and "" or notes .. " ") .. "bursar{waived}"
end

function slurm_job_modify(change, job, partitions, uid)
  local privileged = uid == 0 or uid == SLURM_UID
  local ours = first_among(RUN_OF, job.partition) or QUEUE_OF[job.partition]
  if site_modify and not (privileged and ours) then -- It might refuse or alter bursar's own changes.
    local verdict = site_modify(change, job, partitions, uid) or slurm.SUCCESS
    if verdict ~= slurm.SUCCESS then return verdict end
  end
  if privileged then
    keep_owners_comment(change, job)
    if ours then note_waived_time(change, job) end
    return slurm.SUCCESS
  end

  if QUEUE_OF[job.partition] then return refuse("a job cannot be changed once bursar has started it") end
  local why = refusal_of_partitions(change.partition)
  if why then return refuse(why) end
  if not first_among(RUN_OF, change.partition or job.partition) then return slurm.SUCCESS end
  if change.time_min ~= slurm.NO_VAL then
    return refuse("change the minimum runtime with Comment=bursar:min-runtime=TIME")
  end
  if change.exc_nodes ~= nil then return refuse("the excluded nodes cannot be changed; submit the job again") end
  return slurm.SUCCESS
end
