package names

const (
	// ScaleUpNamespace holds the placeholder pods through which the scheduler asks an autoscaler for nodes.
	// Their PriorityClass has the same name.
	ScaleUpNamespace = "headroom-scale-up"
	// PlaceholderScheduler is the schedulerName of placeholders. Nothing serves it, so they never run.
	PlaceholderScheduler = "headroom-placeholder"
	// PlaceholderLabel on a placeholder holds the UID of the pod that it was made for.
	PlaceholderLabel = Group + "/placeholder-for"
	// PlaceholderPodAnnotation on a placeholder holds the namespace and name of the pod that it was made for.
	PlaceholderPodAnnotation = Group + "/pod"
	// NodeIDLabel lets a placeholder rule a node out under Karpenter, which ignores pods that name hosts.
	NodeIDLabel = Group + "/node-id"
	// NodeRequestCondition on a held pod says how its request for a node stands.
	NodeRequestCondition = Group + "/NodeRequest"
	// ProtectedAnnotation on a pod names the annotation against consolidation that Headroom put there.
	ProtectedAnnotation = Group + "/protected-by"
)
