package integration

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/cluster/programs"
	"headroom.internal/headroom/test/harness"
)

// advised has both schedulers and the guard, which must let every remedy through.
var advised = &harness.Shared{
	Options: cluster.Options{APIServerArgs: []string{"--admission-control-config-file=" + testdata("rationed.yaml")}},
	Setup: func(ctx context.Context, c *cluster.Cluster) error {
		if _, err := c.StartStockScheduler(ctx, cluster.SchedulerOptions{Args: []string{"--leader-elect=false"}}); err != nil {
			return err
		}
		return guarded.Setup(ctx, c)
	},
}

func testdata(name string) string {
	path, err := filepath.Abs(filepath.Join("testdata", name))
	if err != nil {
		panic(err)
	}
	return path
}

// remedyCase gets a workload into trouble, does what "why" says, and sees it recover.
type remedyCase struct {
	name   string
	covers []remedyID
	play   func(*follower)
}

func following(name string, play func(*follower), remedies ...answer.Remedy) remedyCase {
	c := remedyCase{name: name, play: play}
	for _, remedy := range remedies {
		c.covers = append(c.covers, idOf(remedy))
	}
	return c
}

func remedyCases() []remedyCase {
	return slices.Concat(creationCases(), rolloutCases(), podCases(), placementCases())
}

func TestRemedies(t *testing.T) {
	t.Parallel()
	common := advised.Join(t)
	common.Node(cluster.NodeOptions{})
	for _, c := range remedyCases() {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := &follower{cliUser: adminOf(common.Join(t)), common: common}
			c.play(f)
			for _, id := range c.covers {
				if !slices.Contains(f.proven, id) {
					t.Errorf("the case saw no recovery after it was advised %s", id)
				}
			}
		})
	}
}

// follower is a user who does as "why" says.
type follower struct {
	cliUser
	common *harness.Env
	// editing is a sed script that stands for what the user types in "kubectl edit".
	editing string
	// given are the remedies that were printed and taken up. They are proven once the subject has recovered.
	given, proven []remedyID
	inspected     []string
	// stormSize is how many pods were rejected before a quota paused the storm.
	stormSize int
}

// anywhere is a pod for the node that the cases share. A case that fills or breaks a node starts its own.
func (f *follower) anywhere(containers ...v1.Container) v1.PodSpec {
	return f.common.Spec(containers...)
}

// withoutGuard lets a case make the pods that the guard would hand over or deny.
func (f *follower) withoutGuard() { labelNamespace(f.Env, names.GuardLabel, "off") }

// until asks "why" until it gives a finding that matches.
func (f *follower) until(subject, what string, match func(answer.Finding) bool) (found answer.Finding) {
	f.T.Helper()
	f.Eventually(fmt.Sprintf("why %s to say %s", subject, what), func() error {
		why := cliAnswer[answer.Why](f.cliUser, "why", subject)
		i := slices.IndexFunc(why.Findings, match)
		if i < 0 || why.Healthy {
			time.Sleep(500 * time.Millisecond) // Each try may read the whole cluster.
			return fmt.Errorf("it finds %+v", why.Findings)
		}
		found = why.Findings[i]
		return nil
	})
	f.T.Logf("why %s: %s: %s\n%q\n%+v", subject, found.Cause, found.Summary, found.Evidence, found.Next)
	for _, advice := range found.Next {
		if advice.Remedy == answer.Inspect {
			f.inspect(advice.Command)
		}
	}
	return found
}

// told waits for a finding that offers all these remedies. It is for the case to carry them out.
func (f *follower) told(subject string, cause answer.Cause, remedies ...answer.Remedy) answer.Finding {
	f.T.Helper()
	for _, remedy := range remedies {
		f.given = append(f.given, idOf(remedy))
	}
	return f.until(subject, fmt.Sprint(cause, " with ", remedies), func(found answer.Finding) bool {
		return found.Cause == cause && !slices.ContainsFunc(remedies, func(remedy answer.Remedy) bool { return !offers(found, remedy) })
	})
}

func offers(found answer.Finding, remedy answer.Remedy) bool {
	return slices.ContainsFunc(found.Next, func(advice answer.Advice) bool { return advice.Remedy == remedy })
}

// obeys is told, and then runs the commands of those remedies as they were printed and in that order.
func (f *follower) obeys(subject string, cause answer.Cause, remedies ...answer.Remedy) answer.Finding {
	f.T.Helper()
	found := f.told(subject, cause, remedies...)
	f.carryOut(found, remedies...)
	return found
}

func (f *follower) carryOut(found answer.Finding, remedies ...answer.Remedy) {
	f.T.Helper()
	for _, advice := range found.Next {
		if slices.Contains(remedies, advice.Remedy) {
			f.execute(advice.Command)
		}
	}
}

// arguments are those that a shell would give kubectl.
func (f *follower) arguments(command string) []string {
	f.T.Helper()
	split, err := exec.CommandContext(f.Ctx, "sh", "-c", `printf '%s\n' `+command).Output()
	f.Must(err)
	args := strings.Split(strings.TrimSpace(string(split)), "\n")
	if len(args) < 2 || args[0] != "kubectl" {
		f.T.Fatalf("%q is no command of kubectl", command)
	}
	return args[1:]
}

func (f *follower) execute(command string) {
	f.T.Helper()
	args := f.arguments(command)
	if args[0] == "headroom" {
		if stdout, stderr, code := f.run(args[1:]...); code != cli.ExitYes {
			f.T.Fatalf("%s exits %d:\n%s%s", command, code, stdout, stderr)
		}
		return
	}
	cmd, err := f.Cluster.Command(f.Ctx, programs.Kubectl, args...)
	f.Must(err)
	script, err := f.Cluster.WriteFile("edit.sed", []byte(f.editing+"\n"))
	f.Must(err)
	cmd.Env = append(cmd.Env, "KUBE_EDITOR=sed -i -E -f "+script)
	if out, err := cmd.CombinedOutput(); err != nil {
		f.T.Fatalf("%s: %v\n%s", command, err, out)
	}
}

// inspect keeps Inspect from becoming a way to give advice that no case follows.
func (f *follower) inspect(command string) {
	f.T.Helper()
	switch verb := f.arguments(command)[0]; {
	case verb == "logs": // The embedded cluster's containers write none.
	case !slices.Contains([]string{"get", "describe", "events", "headroom"}, verb):
		f.T.Errorf("%q does more than read", command)
	case !slices.Contains(f.inspected, command):
		f.inspected = append(f.inspected, command)
		f.execute(command)
	}
}

// listed checks that the overview points to the subject.
func (f *follower) listed(subject string, cause answer.Cause) {
	f.T.Helper()
	concerns := cliAnswer[answer.Overview](f.cliUser).Attention
	if !slices.ContainsFunc(concerns, func(c answer.Concern) bool { return c.Object.String() == subject && c.Cause == cause }) {
		f.T.Errorf("the overview does not list %s as %s: %+v", subject, cause, concerns)
	}
}

// recovers waits until that many pods of the subject are ready, and "why" calls it healthy.
func (f *follower) recovers(subject string, ready int) {
	f.T.Helper()
	f.Eventually(subject+" to be healthy", func() error {
		if why := cliAnswer[answer.Why](f.cliUser, "why", subject); !why.Healthy {
			time.Sleep(time.Second)
			return fmt.Errorf("why finds %+v", why.Findings)
		}
		return nil
	})
	f.waitReady(subject[strings.IndexByte(subject, '/')+1:], ready)
	f.proven = slices.Clone(f.given)
}
