package scaleup

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/base/names"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// Settings are the plugin's arguments with their defaults filled in. The zero value asks for nothing.
type Settings struct {
	Autoscaler                     configv1.Autoscaler
	MaxNodes, MaxNodesPerNamespace int
	Timeout                        time.Duration
	AllowConsolidation             bool
}

// SettingsOf takes valid arguments.
func SettingsOf(args *configv1.ScaleUpArgs) Settings {
	if args.Autoscaler == "" {
		return Settings{}
	}
	s := Settings{Autoscaler: args.Autoscaler, AllowConsolidation: args.AllowConsolidation}
	s.MaxNodes, s.MaxNodesPerNamespace, s.Timeout = args.Limits()
	return s
}

// On tells whether nodes are asked for.
func (s Settings) On() bool { return s.Autoscaler != "" }

// idLabel is the label by which a placeholder rules nodes out. Karpenter ignores a pod that names hosts. Cluster
// Autoscaler copies any other label from a real node to the one that it imagines, which would rule that out too.
func (s Settings) idLabel() string {
	if s.Autoscaler == configv1.Karpenter {
		return names.NodeIDLabel
	}
	return v1.LabelHostname
}

// NodeID is the value that Headroom gives names.NodeIDLabel. Karpenter gives the nodes that it makes a value of its own.
func NodeID(node *v1.Node) string { return string(node.UID) }
