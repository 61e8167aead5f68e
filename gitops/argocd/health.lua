-- Argo CD health for Sandbox, SparkConnect and kubeflow's SparkApplication. Lua 5.1, with no string or math library.
--
-- A sync waits, with no timeout, on anything but Healthy or Degraded, and PostSync runs only after that. So drift is
-- never Progressing: the hook that would end it hasn't run. Nor is a suspension Suspended. And a verdict on an earlier
-- generation is ignored, or its Degraded would fail the sync that brings the fix.
local notes = obj.metadata.annotations or {}
local status = obj.status or {}
local judged = notes["podmend.dev/observed-generation"]
local current = judged ~= nil and tonumber(judged) == obj.metadata.generation
local drift, readiness = notes["podmend.dev/drift"], notes["podmend.dev/readiness"]
local message = notes["podmend.dev/message"] or ""
local state = (status.applicationState or {}).state or ""

local function holds(map, wanted)
  for _, value in pairs(map or {}) do
    if value == wanted then return true end
  end
  return false
end

-- Waiting must also show in the operator's status, which moves on even when nothing refreshes podmend's verdict.
local function operator_waits()
  if obj.kind == "SparkApplication" then
    return state == "SUBMITTED" or (state == "RUNNING" and holds(status.executorState, "PENDING"))
  elseif obj.kind == "SparkConnect" then
    return status.state ~= "Ready" or ((status.executors or {}).pending or 0) > 0
  end
  for _, condition in ipairs(status.conditions or {}) do
    if condition.type == "Ready" then return condition.status ~= "True" end
  end
  return true
end

if state == "FAILED" and (current or judged == nil) then
  return {status = "Degraded", message = status.applicationState.errorMessage or "the application failed"}
elseif not current then
  return {status = "Healthy", message = "podmend has not judged this generation yet"}
elseif drift == "Stuck" or (readiness == "TimedOut" and (drift == nil or drift == "UpToDate")) then
  return {status = "Degraded", message = message}
elseif readiness == "Waiting" and (drift == nil or drift == "UpToDate") and operator_waits() then
  return {status = "Progressing", message = message}
end
return {status = "Healthy", message = message}
