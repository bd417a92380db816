package state

// WorkHandover is what an adoption changes through the Kubernetes API.
const WorkHandover Work = "handover"
