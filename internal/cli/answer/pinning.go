package answer

// Pinning tells which of a pod's containers get CPUs of their own, and in which zone.
type Pinning struct{}
