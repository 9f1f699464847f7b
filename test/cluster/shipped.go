package cluster

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"headroom.internal/headroom/test/cluster/programs"
)

// A launch is whom one of Headroom's programs runs as, and with what arguments.
type launch struct {
	kubeconfig string
	args       []string
	// sidecarArgs are those of the pod's one sidecar, if it has any.
	sidecarArgs []string
}

// launch is the one place that decides it. Unless admin is set, a program gets what its pod in the manifests
// would: a token of its ServiceAccount, bound to the node if one is given, and its container's arguments.
// So a missing permission or a wrong flag fails a test.
func (c *Cluster) launch(ctx context.Context, program programs.Program, admin bool, node string) (launch, error) {
	if admin {
		return launch{kubeconfig: c.Kubeconfig}, nil
	}
	pod, err := c.install(ctx, strings.TrimPrefix(string(program), "headroom-"))
	if err != nil {
		return launch{}, fmt.Errorf("installing %s: %w", program, err)
	}
	kubeconfig, err := c.ServiceAccountKubeconfig(ctx, pod.Namespace, pod.Spec.ServiceAccountName, node)
	if err != nil {
		return launch{}, err
	}
	container := pod.Spec.Containers[0]
	if len(container.Command) != 1 || filepath.Base(container.Command[0]) != string(program) {
		return launch{}, fmt.Errorf("the manifests run %q in place of %s", container.Command, program)
	}
	l := launch{kubeconfig: kubeconfig, args: container.Args}
	for _, sidecar := range pod.Spec.InitContainers {
		l.sidecarArgs = sidecar.Args
	}
	return l, nil
}

// install applies a component's accounts, rights and policies, and returns the pod that it would run.
func (c *Cluster) install(ctx context.Context, component string) (pod *v1.PodTemplateSpec, err error) {
	c.installing.Lock()
	defer c.installing.Unlock()
	if pod, ok := c.installed[component]; ok {
		return pod, nil
	}
	objects, err := manifests()
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		if object.GetLabels()["app.kubernetes.io/component"] != component {
			continue
		}
		switch object.GetKind() {
		case "Deployment", "DaemonSet":
			var workload appsv1.DaemonSet // both keep their template in the same place
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &workload); err != nil {
				return nil, err
			}
			pod = &workload.Spec.Template
			pod.Namespace = workload.Namespace
		case "PodDisruptionBudget", "Service": // they concern pods, and here the program is a process
		default:
			if err := c.applyShipped(ctx, object); err != nil {
				return nil, err
			}
		}
	}
	if pod == nil {
		return nil, fmt.Errorf("%s has no workload of component %s", shippedKustomization, component)
	}
	c.installed[component] = pod
	return pod, nil
}

// InstallFactsCRD installs NodeFacts, which agents need, and waits until it is served.
func (c *Cluster) InstallFactsCRD(ctx context.Context) error {
	objects, err := manifests()
	if err != nil {
		return err
	}
	for _, object := range objects {
		if object.GetKind() != "CustomResourceDefinition" {
			continue
		}
		if err := c.applyShipped(ctx, object); err != nil {
			return err
		}
	}
	return Poll(ctx, "NodeFacts to be served", func(ctx context.Context) error {
		var facts unstructured.UnstructuredList
		facts.SetGroupVersionKind(Facts.GroupVersion().WithKind("NodeFactsList"))
		return c.Objects.List(ctx, &facts)
	})
}

func (c *Cluster) applyShipped(ctx context.Context, object *unstructured.Unstructured) error {
	configuration := client.ApplyConfigurationFromUnstructured(object.DeepCopy())
	return c.Objects.Apply(ctx, configuration, client.FieldOwner("kubectl"), client.ForceOwnership)
}

const shippedKustomization = "manifests/full"

// manifests are what kubectl kustomize prints. Calling its library spares the demo a build of kubectl.
var manifests = sync.OnceValues(func() ([]*unstructured.Unstructured, error) {
	root, err := programs.Root()
	if err != nil {
		return nil, err
	}
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified // as in kubectl: accounts and rights come first
	rendered, err := krusty.MakeKustomizer(options).Run(filesys.MakeFsOnDisk(), filepath.Join(root, shippedKustomization))
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for _, resource := range rendered.Resources() {
		data, err := resource.MarshalJSON()
		if err != nil {
			return nil, err
		}
		object := &unstructured.Unstructured{}
		if err := object.UnmarshalJSON(data); err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
})
