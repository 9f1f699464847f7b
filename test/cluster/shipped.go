package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
	objects, err := c.manifests(ctx)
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
			configuration := client.ApplyConfigurationFromUnstructured(object.DeepCopy())
			if err := c.Objects.Apply(ctx, configuration, client.FieldOwner("kubectl"), client.ForceOwnership); err != nil {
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

const shippedKustomization = "manifests/full"

// rendered holds the manifests for every cluster of the process.
var rendered struct {
	sync.Mutex
	objects []*unstructured.Unstructured
}

func (c *Cluster) manifests(ctx context.Context) ([]*unstructured.Unstructured, error) {
	rendered.Lock()
	defer rendered.Unlock()
	if rendered.objects != nil {
		return rendered.objects, nil
	}
	out, err := c.Kubectl(ctx, "kustomize", shippedKustomization)
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(out.Stdout)); ; {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(object); errors.Is(err, io.EOF) {
			rendered.objects = objects
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
}
