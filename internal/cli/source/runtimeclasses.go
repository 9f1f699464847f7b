package source

import (
	"context"

	nodev1 "k8s.io/api/node/v1"

	"headroom.internal/headroom/internal/model/admission"
)

func (c *Cluster) runtimeClasses(ctx context.Context) []*nodev1.RuntimeClass {
	return c.classes.runtime.get(func() ([]*nodev1.RuntimeClass, bool) {
		read := Read{Resource: "runtimeclasses", Effect: "their overhead is not counted, and their handlers are not checked"}
		return All[*nodev1.RuntimeClass](ctx, c, read, c.NodeV1().RuntimeClasses().List)
	})
}

// RuntimeClasses reads the classes when the first is looked up.
func (c *Cluster) RuntimeClasses(ctx context.Context) admission.RuntimeClasses {
	return func(name string) (string, bool) {
		for _, class := range c.runtimeClasses(ctx) {
			if class.Name == name {
				return class.Handler, true
			}
		}
		return "", false
	}
}
