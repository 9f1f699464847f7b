// Package installed recognises the objects of a Headroom install.
package installed

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/base/names"
)

// A Component is a value of the label app.kubernetes.io/component.
type Component string

// The components. Hooks are the Jobs that Helm runs around an uninstall.
const (
	Scheduler  Component = "scheduler"
	Agent      Component = "agent"
	Guard      Component = "guard"
	Monitoring Component = "monitoring"
	ScaleUp    Component = "scale-up"
	Hooks      Component = "uninstall"
)

// FactsCRD is the one object of an install that has no labels.
const FactsCRD = "nodefacts." + names.Group

// Select asks for the objects that are labelled as parts of these components.
func Select(components ...Component) metav1.ListOptions {
	values := make([]string, len(components))
	for i, component := range components {
		values[i] = string(component)
	}
	return metav1.ListOptions{LabelSelector: names.NameLabel + "=headroom," + names.ComponentLabel + " in (" + strings.Join(values, ",") + ")"}
}

// ComponentOf is empty for an object that is not Headroom's. Other software has the same name, so labels alone do not tell.
func ComponentOf(object metav1.Object) Component {
	component := Component(object.GetLabels()[names.ComponentLabel])
	named := strings.HasPrefix(object.GetName(), "headroom-"+string(component)) || component == Monitoring && object.GetName() == "headroom-dashboard"
	if object.GetLabels()[names.NameLabel] != "headroom" || !named {
		return ""
	}
	return component
}
