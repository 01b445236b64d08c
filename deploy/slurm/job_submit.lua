-- Slurm's job_submit plugin for bursar. Jobs wait in QUEUE, which is down, and only bursar moves them to RUN.
-- If your site has a job_submit.lua already, rename these two functions and call them at the end of its own.
local QUEUE, RUN = "gpu", "gpu-run"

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

local function names(list, partition)
  return list ~= nil and ("," .. list .. ","):find("," .. partition .. ",", 1, true) ~= nil
end

local function refusal_of_partitions(list)
  if names(list, RUN) then -- `bursar doctor` reads the version here.
    return "only bursar puts jobs in " .. RUN .. "; use partition " .. QUEUE .. " (plugin version 2)"
  end
  if list ~= QUEUE and names(list, QUEUE) then return "name partition " .. QUEUE .. " alone" end
end

local function default_partition(partitions)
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
  local signal = asked_signal(job)
  if signal and signal:match("^[%w:@]+$") and #signal < 32 then marks[#marks + 1] = "signal=" .. signal end
  if #marks == 0 then return end
  job.admin_comment = (job.admin_comment and job.admin_comment .. " " or "") .. "bursar{" .. table.concat(marks, ";") .. "}"
end

function slurm_job_submit(job, partitions, _)
  local partition = job.partition or default_partition(partitions)
  local why = refusal_of_partitions(partition)
  if why then return refuse(why) end
  if partition ~= QUEUE then return slurm.SUCCESS end
  if (job.het_job_offset or slurm.NO_VAL) ~= slurm.NO_VAL then
    return refuse("heterogeneous jobs cannot run in " .. QUEUE .. "; ask for the same on every node")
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
  elseif change.partition == RUN and own ~= "" then
    change.comment = own
  end
end

function slurm_job_modify(change, job, _, uid)
  if uid == 0 or uid == SLURM_UID then
    keep_owners_comment(change, job)
    return slurm.SUCCESS
  end
  if job.partition == RUN then return refuse("a job cannot be changed once bursar has started it") end
  local why = refusal_of_partitions(change.partition)
  if why then return refuse(why) end
  if (change.partition or job.partition) ~= QUEUE then return slurm.SUCCESS end
  if change.time_min ~= slurm.NO_VAL then
    return refuse("change the minimum runtime with Comment=bursar:min-runtime=TIME")
  end
  if change.exc_nodes ~= nil then return refuse("the excluded nodes cannot be changed; submit the job again") end
  return slurm.SUCCESS
end
