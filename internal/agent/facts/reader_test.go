package facts

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/agent/rootdir"
)

var node134 = &v1.Node{Status: v1.NodeStatus{NodeInfo: v1.NodeSystemInfo{KubeletVersion: "v1.34.4"}}}

// expect reads the node, and compares its holdings and static pods with a text such as "a=1-2 b=3 etcd".
func (k *scripted) expect(want string) {
	k.t.Helper()
	spec, err := k.reader.Read(k.t.Context(), node134)
	must(k.t, err)
	var got []string
	for _, pod := range spec.Pods {
		got = append(got, fmt.Sprintf("%s=%s", pod.UID, pod.CPUs))
	}
	for _, pod := range spec.StaticPods {
		got = append(got, pod.Name)
	}
	if got := strings.Join(got, " "); got != want {
		k.t.Fatalf("got holdings %q, want %q", got, want)
	}
}

func (k *scripted) expectError(want string) {
	k.t.Helper()
	if spec, err := k.reader.Read(k.t.Context(), node134); err == nil || !strings.Contains(err.Error(), want) {
		k.t.Fatalf("got %+v and error %v, want an error with %q", spec, err, want)
	}
}

func TestPodAppearsWholeOrNotAtAll(t *testing.T) {
	k := newScripted(t)
	k.receive("web", "a")
	k.expect("")
	k.allocate("a", "init", "1")
	k.expect("")
	k.allocate("a", "app", "2")
	k.expect("")
	k.admit("a")
	k.expect("a=1-2")
}

func TestAdmissionThatEndsDuringAReading(t *testing.T) {
	k := newScripted(t)
	k.expect("")
	k.receive("web", "a")
	k.allocate("a", "init", "1")
	k.edit(func() {
		k.beforeList = func() {
			k.allocate("a", "app", "2")
			k.admit("a")
			k.setStatus("a", v1.PodPending)
		}
	})
	k.expect("")
	k.expect("a=1-2")
}

func TestStaleEntriesAreLeftOut(t *testing.T) {
	k := newScripted(t)
	k.edit(func() { k.getHidesEnded = true })
	k.run("ended", "a", "1")
	k.run("deleted", "b", "2")
	k.receive("rejected", "c")
	k.allocate("c", "app", "3")
	k.setStatus("c", v1.PodFailed)
	k.expect("a=1 b=2")
	k.setStatus("a", v1.PodFailed)
	k.expect("b=2")
	k.remove("b")
	k.expect("")
}

func TestPodRecreatedUnderItsName(t *testing.T) {
	k := newScripted(t)
	k.run("db-0", "old", "1-2")
	k.expect("old=1-2")
	k.remove("old")
	k.receive("db-0", "new")
	k.allocate("new", "app", "3")
	k.expect("")
	k.admit("new")
	k.expect("new=3")
}

func TestWithoutTheAdmissionCheckpoint(t *testing.T) {
	k := newScripted(t)
	k.receive("web", "a")
	k.allocate("a", "app", "1")
	k.expect("")
	k.setStatus("a", v1.PodPending)
	k.expect("") // the status came after the holdings were read
	k.expect("a=1")
}

func TestEndedPodIsFoundWhereGetStillAnswersForIt(t *testing.T) {
	k := newScripted(t)
	k.run("web", "a", "1")
	k.expect("a=1")
	k.setStatus("a", v1.PodFailed)
	k.clock.Step(listInterval)
	k.expect("")
}

func TestEvictedPodHoldsUntilItsContainersStop(t *testing.T) {
	k := newScripted(t)
	k.run("web", "a", "1")
	k.setStatus("a", v1.PodFailed)
	k.edit(func() {
		k.pods[0].Status.ContainerStatuses = []v1.ContainerStatus{{State: v1.ContainerState{Running: &v1.ContainerStateRunning{}}}}
	})
	k.expect("a=1")
	k.edit(func() { k.pods[0].Status.ContainerStatuses, k.getHidesEnded = nil, true })
	k.expect("")
}

func TestStaticPodLeavesAndReturnsWithNoCheckpointWritten(t *testing.T) {
	k := newScripted(t)
	k.runStatic("etcd", "hash")
	k.expect("etcd")
	k.remove("hash")
	k.expect("")
	k.runStatic("etcd", "hash")
	k.clock.Step(quickListInterval)
	k.expect("etcd")
}

func TestEveryPodIsAskedAboutInTurn(t *testing.T) {
	const pods = 7
	for gone := range pods {
		k := newScripted(t)
		for i := range pods {
			k.run(fmt.Sprint("web-", i), fmt.Sprint(i), fmt.Sprint(i+1))
		}
		holders := func() int {
			k.edit(func() { k.gets = 0 })
			spec, err := k.reader.Read(t.Context(), node134)
			must(t, err)
			k.edit(func() {
				if k.gets > holdersPerLook {
					t.Errorf("one look asked about %d pods", k.gets)
				}
			})
			return len(spec.Pods)
		}
		holders()
		k.remove(fmt.Sprint(gone))
		for range pods / holdersPerLook {
			holders()
		}
		if got := holders(); got != pods-1 {
			t.Errorf("after pod %d has gone, %d pods are published", gone, got)
		}
	}
}

func TestKubeletThatRefusesGet(t *testing.T) {
	k := newScripted(t)
	k.edit(func() { k.getDisabled = true })
	k.run("web", "a", "1")
	k.expect("a=1")
	k.edit(func() { k.podLists = 0 })
	for range 10 {
		k.expect("a=1")
	}
	k.edit(func() {
		if k.podLists != 1 {
			t.Errorf("ten looks in one moment listed the pods %d times, want once", k.podLists)
		}
	})
	k.remove("a")
	k.clock.Step(quickListInterval)
	k.expect("")
}

func TestIdleNodeIsNotListedAgain(t *testing.T) {
	k := newScripted(t)
	k.run("web", "a", "1")
	k.expect("a=1")
	k.edit(func() { k.podLists = 0 })
	k.expect("a=1")
	k.edit(func() {
		if k.podLists > 0 {
			t.Error("the pods were fetched though nothing had changed")
		}
	})
}

func TestRestartedKubeletIsNotBelievedUntilItHasItsPods(t *testing.T) {
	k := newScripted(t)
	k.run("web", "a", "1")
	k.run("db", "b", "2")
	k.expect("a=1 b=2")
	started := func(ago time.Duration) {
		must(t, os.Chtimes(k.dir.Path(rootdir.ResourcesSocket), time.Time{}, time.Now().Add(-ago)))
	}

	pods := k.restart()
	k.edit(func() { k.pods = pods[:1] })
	started(-startupTime + time.Second) // ahead of the clock, for twice the margin on a busy machine
	k.expectError("has just started")
	k.edit(func() { k.pods = pods })
	k.expect("a=1 b=2")

	k.restart()
	k.edit(func() { k.pods = pods[:1] })
	started(2 * startupTime)
	k.expect("a=1")
}

func TestSourcesThatDisagree(t *testing.T) {
	k := newScripted(t)
	k.edit(func() { k.config.CPUManagerPolicy = "" })
	k.expectError(`policy is "none" in one and "static" in the other`)
	k.edit(func() { k.config.CPUManagerPolicy, k.config.MemoryManagerPolicy = "static", "Static" })
	k.expectError(`policy is "Static" in one and "None" in the other`)
	k.write(k.dir.Path(rootdir.MemoryState), map[string]string{"policyName": "Static"})
	k.expectError("other NUMA zones")
}

func TestRecoversFromAHalfWrittenCheckpoint(t *testing.T) {
	k := newScripted(t)
	k.run("web", "a", "1")
	k.expect("a=1")
	must(t, os.Truncate(k.dir.Path(rootdir.CPUState), 20))
	k.expectError("cpu_manager_state")
	k.expectError("cpu_manager_state")
	k.writeCPUs()
	k.expect("a=1")
}

func TestVanishedDeviceCheckpointFreesNothing(t *testing.T) {
	k := newScripted(t)
	path := k.dir.Path(rootdir.DeviceState)
	entries := json.RawMessage(`{"Data":{"PodDeviceEntries":[{"PodUID":"a","ResourceName":"x.io/gpu","DeviceIDs":{"0":["gpu0"]}}]}}`)
	k.receive("web", "a")
	k.write(path, entries)
	k.admit("a")
	k.expect("a=")
	must(t, os.Remove(path))
	k.expectError("has disappeared")
	k.expectError("has disappeared")
	k.write(path, entries)
	k.expect("a=")
}

func TestDoesWithoutTheRightToListPods(t *testing.T) {
	k := newScripted(t)
	k.edit(func() {
		k.forbidsPods, k.config.FeatureGates = true, map[string]bool{"InPlacePodVerticalScaling": false}
	})
	k.expectError("has just started")
	must(t, os.Chtimes(k.dir.Path(rootdir.ResourcesSocket), time.Time{}, time.Now().Add(-2*startupTime)))
	k.expectError("nodes/pods")
	k.edit(func() { k.config.FeatureGates = nil })
	must(t, os.Chtimes(k.dir.Path(rootdir.ResourcesSocket), time.Time{}, time.Now().Add(-3*startupTime)))
	k.expect("")

	k.run("web", "a", "1")
	k.receive("db", "b")
	k.allocate("b", "init", "2")
	k.expect("a=1")
	k.allocate("b", "app", "3")
	k.admit("b")
	k.expect("a=1 b=2-3")
	k.edit(func() {
		if k.podLists != 3 || k.gets != 0 {
			t.Errorf("the kubelet was asked for %d lists and %d pods, want one list for each of its three starts, and no pod", k.podLists, k.gets)
		}
	})

	t.Log("the right is granted, and shows that a pod has ended")
	k.setStatus("a", v1.PodSucceeded)
	k.edit(func() { k.forbidsPods = false })
	k.clock.Step(forbiddenTime)
	k.expect("b=2-3")
}
