package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/test/objects"
)

func at(second float64) time.Time {
	return time.Unix(1e9, 0).Add(time.Duration(second * float64(time.Second)))
}

func TestOnlyACauseAtThatTimeAndPlaceExcusesARejection(t *testing.T) {
	const zones, sysctl, totals = "TopologyAffinityError", "SysctlForbidden", "OutOfcpu"
	for name, test := range map[string]struct {
		reason      string
		disturbance disturbance
		other       stay
		want        cause
	}{
		"nothing":                   {reason: zones, want: unexplained},
		"a flap":                    {reason: zones, disturbance: disturbance{deviceChanged, "n1", at(97), at(99)}, want: deviceChanged},
		"a flap long reported":      {reason: zones, disturbance: disturbance{deviceChanged, "n1", at(90), at(92)}, want: unexplained},
		"a later flap":              {reason: zones, disturbance: disturbance{deviceChanged, "n1", at(102), at(104)}, want: unexplained},
		"a flap elsewhere":          {reason: zones, disturbance: disturbance{deviceChanged, "n2", at(97), at(99)}, want: unexplained},
		"a flap and a sysctl":       {reason: sysctl, disturbance: disturbance{deviceChanged, "n1", at(97), at(99)}, want: unexplained},
		"no facts and a sysctl":     {reason: sysctl, disturbance: disturbance{factsMissing, "n1", at(90), at(110)}, want: factsMissing},
		"no facts and totals":       {reason: totals, disturbance: disturbance{factsMissing, "n1", at(90), at(110)}, want: unexplained},
		"no guard":                  {reason: totals, disturbance: disturbance{guardDown, everyNode, at(90), at(110)}, want: unexplained},
		"a rival":                   {reason: totals, other: stay{placer: byStock, bound: at(99)}, want: race},
		"an old rival":              {reason: totals, other: stay{placer: byStock, bound: at(90)}, want: unexplained},
		"a rejected rival":          {reason: totals, other: stay{placer: byStock, bound: at(99), rejected: at(100)}, want: unexplained},
		"another pod of Headroom's": {reason: zones, other: stay{bound: at(99)}, want: unexplained},
		"one that came and went":    {reason: zones, other: stay{bound: at(99), left: at(99.5)}, want: cameAndWent},
	} {
		test.other.node = "n1"
		j := &journal{
			stays:        []*stay{&test.other, {node: "n1", reason: test.reason, bound: at(100), rejected: at(101)}},
			disturbances: []disturbance{test.disturbance},
		}
		if v := j.audit(at(200)); v.causes[test.want] != 1 || (v.err() != nil) != (test.want == unexplained) {
			t.Errorf("%s: got %v and error %v, want %q", name, v.causes, v.err(), test.want)
		}
	}
}

func TestExcusedRejectionsCanStillBeALoop(t *testing.T) {
	for pause, loops := range map[float64]bool{0.1: true, 4: false} {
		j := &journal{disturbances: []disturbance{{pluginFailed, "n1", at(0), at(200)}}}
		for i := range 30 {
			j.stays = append(j.stays, &stay{workload: "nic", node: "n1", bound: at(float64(i) * pause), rejected: at(float64(i+1) * pause)})
		}
		if err := j.audit(at(200)).err(); (err != nil) != loops || loops && !strings.Contains(err.Error(), "nic loops") {
			t.Errorf("with a rejection every %v seconds, got %v", pause, err)
		}
	}
}

func TestPreemptionsCanBeALoopAndAScaleDownCannot(t *testing.T) {
	for _, reason := range []string{v1.PodReasonPreemptionByScheduler, ""} {
		j := newJournal()
		for i := range 30 {
			pod := objects.Pod("pinned", v1.PodSpec{NodeName: "n1"})
			pod.UID, pod.DeletionTimestamp = types.UID(fmt.Sprint(i)), new(metav1.Now())
			pod.Status.Conditions = []v1.PodCondition{{Type: v1.DisruptionTarget, Status: v1.ConditionTrue, Reason: reason}}
			j.notePod(pod, false, at(float64(i)/10))
		}
		if err := j.audit(at(200)).err(); (err != nil) != (reason != "") {
			t.Errorf("with pods deleted for reason %q, got %v", reason, err)
		}
	}
}

func TestOnlyAKubeletsRestartExcusesAPodThatSucceeds(t *testing.T) {
	for c, excused := range map[cause]bool{kubeletRestart: true, guardDown: false} {
		j, pod := newJournal(), objects.Pod("web", v1.PodSpec{NodeName: "n1", SchedulerName: names.Scheduler})
		j.disturbances = []disturbance{{c, "n1", at(90), at(99)}}
		j.notePod(pod, false, at(0))
		pod.Status.Phase = v1.PodSucceeded
		j.notePod(pod, false, at(100))
		if err := j.audit(at(200)).err(); (err == nil) != excused {
			t.Errorf("when %s, got %v", c, err)
		}
	}
}
