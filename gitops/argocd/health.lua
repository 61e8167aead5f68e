-- Argo CD health for Sandbox, SparkConnect and kubeflow's SparkApplication. Lua 5.1, with no string or math library.
--
-- A sync waits, with no timeout, on anything but Healthy or Degraded, and PostSync runs only after that. So drift is
-- never Progressing: the hook that would end it hasn't run. Nor is a suspension Suspended. And a verdict on an earlier
-- generation is ignored, or its Degraded would fail the sync that brings the fix.
local notes = obj.metadata.annotations or {}
local spec, status = obj.spec or {}, obj.status or {}
local judged = notes["podmend.dev/observed-generation"]
local current = judged ~= nil and tonumber(judged) == obj.metadata.generation
local drift, readiness = notes["podmend.dev/drift"], notes["podmend.dev/readiness"]
local message = current and notes["podmend.dev/message"] or "podmend has not judged this generation yet"
-- How the message begins while podmend holds an application suspended after a timeout.
local REQUEUED = "the application is suspended; requeue "

local function health(word, text)
  return {status = word, message = text or message}
end

local function condition(type)
  for _, each in ipairs(status.conditions or {}) do
    if each.type == type then return each end
  end
  return {}
end

local function in_cluster(master)
  return master == nil or (master >= "k8s:" and master < "k8s;")
end

local function executors_wanted()
  local conf, dynamic = spec.sparkConf or {}, spec.dynamicAllocation or {}
  local function number(key) return tonumber(conf[key] or "") end
  local driver_master = conf["spark.kubernetes.driver.master"] or ""
  if not in_cluster(conf["spark.master"]) or (driver_master >= "local" and driver_master < "locam") then
    return 0
  elseif dynamic.enabled or conf["spark.dynamicAllocation.enabled"] == "true" then
    return (dynamic.enabled and dynamic.minExecutors) or number("spark.dynamicAllocation.minExecutors") or 0
  elseif conf["spark.streaming.dynamicAllocation.enabled"] == "true" then
    return number("spark.streaming.dynamicAllocation.minExecutors") or 1
  end
  return (spec.executor or {}).instances or number("spark.executor.instances") or 2
end

-- podmend writes nothing to an application while its operator submits it, so the operator's state comes first.
local function application()
  local state = (status.applicationState or {}).state or ""
  if state == "FAILED" or state == "FAILING" or state == "SUBMISSION_FAILED" then
    return health("Degraded", status.applicationState.errorMessage or ("the state is " .. state))
  elseif current and (drift == "Stuck" or readiness == "TimedOut") and state ~= "COMPLETED" then
    return health("Degraded")
  elseif current and message >= REQUEUED and message < REQUEUED .. "~" then
    return health("Degraded")
  elseif state == "COMPLETED" or state == "SUSPENDING" or (state == "SUSPENDED" and spec.suspend) then
    return health(current and drift == "Stuck" and "Degraded" or "Healthy")
  elseif state ~= "RUNNING" then
    return health(state == "INVALIDATING" and "Missing" or "Progressing", "waiting for the operator")
  end
  local count = {RUNNING = 0, PENDING = 0, all = 0}
  for _, each in pairs(status.executorState or {}) do
    count[each], count.all = (count[each] or 0) + 1, count.all + 1
  end
  -- The operator tracks only 1000 executors, so past that, or once pruned, the map can show too few that run.
  local starting = count.PENDING > 0 or count.all == count.RUNNING
  local unjudged = not (current and readiness ~= "Waiting") and count.all < 1000 and status.executorState ~= nil
  if count.RUNNING < executors_wanted() and count.RUNNING < 1000 and (starting or unjudged) then
    return health("Progressing", readiness == "Waiting" and message or "waiting for executors")
  end
  return health("Healthy")
end

-- Waiting must also show in the operator's status, which moves on even when nothing refreshes podmend's verdict.
local function operator_waits()
  if obj.kind == "SparkConnect" then
    return status.state ~= "Ready" or ((status.executors or {}).pending or 0) > 0
  end
  return condition("Ready").status ~= "True"
end

if obj.kind == "SparkApplication" then
  return application()
elseif not current then
  return health("Healthy")
elseif drift == "Stuck" or (readiness == "TimedOut" and (drift == nil or drift == "UpToDate")) then
  return health("Degraded")
elseif readiness == "TimedOut" and condition("Finished").reason == "PodFailed" and drift == "Held" then
  return health("Degraded")
elseif readiness == "Waiting" and (drift == nil or drift == "UpToDate") and operator_waits() then
  return health("Progressing")
end
return health("Healthy")
