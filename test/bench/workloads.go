package main

import (
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/pkg/apis/core/v1/helper/qos"

	"headroom.internal/headroom/test/objects"
)

// reports is how a cluster's nodes tell of their zones.
type reports uint8

const (
	noReports reports = iota
	byAgent
	byExporter
)

// A workload is a kind of pod, with the cluster that it comes to.
type workload struct {
	name      string
	container func(i int) v1.Container
	reports   reports
	// load is the mean share of a node's CPUs that is taken. At zero, a node has only a few pods.
	load float64
	// choosy pods prefer a node, so that Headroom must rank every node that the stock scheduler would score. stuck pods fit no node.
	choosy, stuck bool
}

// alignedContainer needs CPUs and a NIC in one zone. It has more shapes than a node remembers answers for.
func alignedContainer(i int) v1.Container {
	return objects.Guaranteed(fmt.Sprintf("cpu=%d memory=%dMi %s=1", 1+i%8, 512+i%25*128, nic))
}

var workloads = []workload{
	{name: "numa", container: alignedContainer, reports: byAgent},
	{name: "full", container: alignedContainer, reports: byAgent, load: 0.85},
	{name: "exporter", container: alignedContainer, reports: byExporter},
	{name: "choosy", container: alignedContainer, reports: byAgent, choosy: true},
	{name: "plain", container: func(i int) v1.Container { return objects.Burstable(fmt.Sprintf("cpu=%dm memory=128Mi", 50+i%50)) }},
	{name: "stuck", container: func(i int) v1.Container { return objects.Guaranteed(fmt.Sprint("cpu=", 2*cores+i%50)) }, reports: byAgent, stuck: true},
}

var everydayEnv = func() (env []v1.EnvVar) {
	for i := range 10 {
		env = append(env, v1.EnvVar{Name: fmt.Sprint("SETTING_", i), Value: strings.Repeat("x", 40)})
	}
	return env
}()

// newPod is a pod of an everyday size, as the API server would store it.
func newPod(name string, container v1.Container) *v1.Pod {
	container.Env = everydayEnv
	container.VolumeMounts = []v1.VolumeMount{{Name: "token", MountPath: "/var/run/secrets/kubernetes.io/serviceaccount", ReadOnly: true}}
	pod := objects.Pod(name, objects.Spec(container))
	pod.Namespace, pod.UID, pod.CreationTimestamp, pod.Spec.Priority = metav1.NamespaceDefault, uuid.NewUUID(), metav1.Now(), new(int32(0))
	pod.Generation = 1
	pod.Spec.Volumes = []v1.Volume{{Name: "token", VolumeSource: v1.VolumeSource{Projected: &v1.ProjectedVolumeSource{
		Sources: []v1.VolumeProjection{{ServiceAccountToken: &v1.ServiceAccountTokenProjection{Path: "token"}}},
	}}}}
	for _, taint := range []string{v1.TaintNodeNotReady, v1.TaintNodeUnreachable} {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations,
			v1.Toleration{Key: taint, Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoExecute, TolerationSeconds: new(int64(300))})
	}
	coredefaults.SetObjectDefaults_Pod(pod)
	pod.Status = v1.PodStatus{Phase: v1.PodPending, QOSClass: qos.ComputePodQOS(pod)}
	return pod
}

func conditions(types ...v1.PodConditionType) (all []v1.PodCondition) {
	for _, kind := range types {
		all = append(all, v1.PodCondition{Type: kind, Status: v1.ConditionTrue, LastTransitionTime: metav1.Now()})
	}
	return all
}

func boundTo(node string, pod v1.Pod) *v1.Pod {
	pod.Spec.NodeName, pod.Status.Conditions = node, conditions(v1.PodScheduled)
	return &pod
}

func started(pod v1.Pod) *v1.Pod {
	container, now := &pod.Spec.Containers[0], metav1.Now()
	pod.Status.Phase, pod.Status.StartTime = v1.PodRunning, &now
	pod.Status.Conditions = conditions(v1.PodReadyToStartContainers, v1.PodInitialized, v1.PodReady, v1.ContainersReady, v1.PodScheduled)
	pod.Status.ContainerStatuses = []v1.ContainerStatus{{
		Name: container.Name, Ready: true, Image: container.Image, ImageID: container.Image + "@sha256:" + strings.Repeat("0", 64),
		ContainerID: "containerd://" + strings.Repeat("0", 64), State: v1.ContainerState{Running: &v1.ContainerStateRunning{StartedAt: now}},
		AllocatedResources: container.Resources.Requests, Resources: &container.Resources,
	}}
	return &pod
}
