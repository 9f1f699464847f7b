package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

// BenchmarkAgentCost measures what docs/reference/measurements.md states: an agent's memory, CPU, delay and API load,
// on a real kubelet with 250 pods that each hold pinned memory. Run it with -benchtime=1x.
func BenchmarkAgentCost(b *testing.B) {
	const pods, changes, memoryLimitMiB = 250, 20, 40
	e := harness.Own(b, cluster.Options{NoControllers: true})
	e.Must(e.Cluster.InstallFactsCRD(e.Ctx))
	node := e.Node(cluster.NodeOptions{Devices: []cluster.Devices{cluster.DevicesIn(agentNIC, 0, 0, 1, 1)}, Kubelet: func(k *cluster.KubeletConfig) {
		cluster.SingleNUMANode(k)
		k.MaxPods = 2 * pods
	}})
	create := func(name string) *v1.Pod {
		container := objects.Guaranteed("cpu=10m memory=32Mi")
		for i := range 40 { // about 5 kB, as a real pod has
			container.Env = append(container.Env, v1.EnvVar{Name: fmt.Sprint("SETTING_", i), Value: strings.Repeat("x", 80)})
		}
		pod := objects.Pod(name, objects.Spec(container))
		pod.Spec.NodeName = node.Name
		e.Create(pod)
		return pod
	}

	meter := startAPIMeter(e)
	var residents []*v1.Pod
	idle := func(b *testing.B, a *agentUnderTest) {
		const span = time.Minute
		cpu, before := agentCPU(a), meter.read()
		time.Sleep(span)
		b.ReportMetric(float64(agentCPU(a)-cpu)/float64(span)*1000, "idle-millicores")
		meter.report(b, before, span.Minutes(), "idle-min")
	}
	busy := func(b *testing.B, a *agentUnderTest) {
		cpu, before := agentCPU(a), meter.read()
		var slowestArrival, slowestDeparture time.Duration
		for i := range changes / 2 {
			start := time.Now()
			pod := create(fmt.Sprint("visitor-", i))
			a.awaitHolders(append(residents, pod)...)
			slowestArrival, start = max(slowestArrival, time.Since(start)), time.Now()
			e.Delete(pod, client.GracePeriodSeconds(0))
			a.awaitHolders(residents...)
			slowestDeparture = max(slowestDeparture, time.Since(start))
		}
		b.ReportMetric(float64((agentCPU(a)-cpu).Milliseconds())/changes, "cpu-ms/change")
		meter.report(b, before, changes, "change")
		b.ReportMetric(slowestArrival.Seconds(), "slowest-arrival-s")
		b.ReportMetric(slowestDeparture.Seconds(), "slowest-departure-s")
	}
	measure := func(name string, phases ...func(*testing.B, *agentUnderTest)) {
		b.Run(name, func(b *testing.B) {
			a := startAgentUnderTest(e.Join(b), node, cluster.AgentOptions{})
			defer a.process.Stop()
			meter.divert(a)
			for len(residents) < pods && name != "empty" {
				residents = append(residents, create(fmt.Sprint("resident-", len(residents))))
			}
			if len(residents) > 0 {
				e.WaitRunning("", pods)
			}
			facts, err := json.Marshal(a.awaitHolders(residents...))
			a.Must(err)
			for _, phase := range phases {
				phase(b, a)
			}
			b.ReportMetric(float64(len(facts))/1000, "facts-kB")
			reportPeaks(b, a, memoryLimitMiB)
		})
	}
	measure("empty", busy)
	measure("full", idle, busy)
	letAgentListPods(e, node)
	e.Must(os.Remove(filepath.Join(node.RootDir, "pods-api", "pods-api.sock")))
	measure("full without the Pods API", busy)
}

func agentCPU(a *agentUnderTest) time.Duration {
	return cpuTime(a, a.process) + cpuTime(a, a.node.Relay)
}

func cpuTime(a *agentUnderTest, p *cluster.Process) (total time.Duration) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.PID()))
	a.Must(err)
	for _, path := range threads {
		text, err := os.ReadFile(path)
		a.Must(err)
		var onCPU time.Duration
		_, err = fmt.Sscan(string(text), &onCPU)
		a.Must(err)
		total += onCPU
	}
	return total
}

func peakMiB(a *agentUnderTest, p *cluster.Process) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	a.Must(err)
	kib, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	a.Must(err)
	return kib / 1024
}

// BenchmarkAgentWithManyDevices measures an agent beside a plugin that offers GPU memory as 60,000 devices, a quarter
// of them held. Run it with -benchtime=1x.
func BenchmarkAgentWithManyDevices(b *testing.B) {
	const devices, pods, memoryLimitMiB, span = 60_000, 15, 88, 20 * time.Second
	e := harness.Own(b, cluster.Options{NoControllers: true})
	e.Must(e.Cluster.InstallFactsCRD(e.Ctx))
	plugin := cluster.Devices{Resource: agentNIC}
	for i := range devices {
		// Such plugins number the slices of a GPU after its UUID. The kubelet takes no list of more than 4 MiB.
		plugin.List = append(plugin.List, cluster.Device{ID: fmt.Sprintf("GPU-%036d-%d", i%8, i), Zones: []int64{int64(i % 2)}})
	}
	node := e.Node(cluster.NodeOptions{Devices: []cluster.Devices{plugin}})
	a := startAgentUnderTest(e, node, cluster.AgentOptions{})
	a.process.Env = append(a.process.Env, "GOMEMLIMIT=96MiB") // as in the shipped pod
	e.Must(a.process.Restart(e.Ctx))
	var residents []*v1.Pod
	for i := range pods {
		residents = append(residents, e.Resident(fmt.Sprint("resident-", i), node, objects.Guaranteed("cpu=10m memory=32Mi "+agentNIC+"=1000")))
	}
	a.awaitHolders(residents...)
	agent, kubelet := agentCPU(a), cpuTime(a, node.Kubelet)
	time.Sleep(span)
	b.ReportMetric(float64(agentCPU(a)-agent)/float64(span)*1000, "idle-millicores")
	b.ReportMetric(float64(cpuTime(a, node.Kubelet)-kubelet)/float64(span)*1000, "kubelet-millicores")
	reportPeaks(b, a, memoryLimitMiB)
}

func reportPeaks(b *testing.B, a *agentUnderTest, limitMiB float64) {
	peak := peakMiB(a, a.process)
	b.ReportMetric(peak, "peak-MiB")
	b.ReportMetric(peakMiB(a, a.node.Relay), "relay-peak-MiB")
	b.ReportMetric(0, "ns/op")
	if peak > limitMiB {
		b.Errorf("the agent took %.1f MiB, over its %v", peak, limitMiB)
	}
}
