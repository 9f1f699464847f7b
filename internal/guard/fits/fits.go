// Package fits tells a tenant who may not list nodes whether they have room for some pods. The answer is only yes or
// no, which creating the pods would show too.
package fits

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/time/rate"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/lru"

	"headroom.internal/headroom/internal/guard/server"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/state/nodes"
	"headroom.internal/headroom/internal/state/preview"
)

// Each question copies the cluster, so a namespace may ask only so often.
const (
	questionsAtOnce      = 20
	questionsPerSecond   = 0.2
	namespacesRemembered = 1024
)

// Config is what the answers need from the rest of the guard.
type Config struct {
	Enabled        bool
	Client         kubernetes.Interface
	State          *nodes.State
	Nodes          cache.Store
	RuntimeClasses admission.RuntimeClasses
	Profiles       func() []admission.Profile
}

// Answerer answers one question at a time, which bounds its memory and leaves the guard's checks their CPU.
type Answerer struct {
	Config
	turn chan struct{}

	mu sync.Mutex
	// allowances has a *rate.Limiter for each asker.
	allowances *lru.Cache
}

// New returns an answerer that holds nothing between questions.
func New(config Config) *Answerer {
	return &Answerer{Config: config, turn: make(chan struct{}, 1), allowances: lru.New(namespacesRemembered)}
}

// Before returns a validating webhook that answers a dry run which carries a question, and leaves the rest to next.
func (a *Answerer) Before(next server.Reviewer) server.Reviewer {
	return func(ctx context.Context, request *admissionv1.AdmissionRequest) (server.Answer, error) {
		pod, err := server.ReadPod(request)
		if err != nil || !server.IsDryRun(request) {
			return next(ctx, request)
		}
		question, err := preview.QuestionIn(pod)
		if question == nil {
			return next(ctx, request)
		}
		var answer preview.Answer
		if err == nil {
			answer.Fits, err = a.answer(ctx, request.Namespace, question)
		}
		if err != nil {
			answer = preview.Answer{Declined: fmt.Sprintf("%.500s", err)}
		}
		details, err := answer.Details()
		return server.Answer{Result: server.Previewed, Denial: "a question from kubectl headroom fit ends here", Details: details}, err
	}
}

// answer returns only errors that the tenant may read.
func (a *Answerer) answer(ctx context.Context, namespace string, question *preview.Question) ([]bool, error) {
	if !a.Enabled {
		return nil, errors.New("it is set to take no questions")
	}
	if !a.allows(asker{namespace: namespace}) {
		return nil, errors.New("this namespace has asked too often, so try again in a few seconds")
	}
	select {
	case a.turn <- struct{}{}:
		defer func() { <-a.turn }()
	case <-ctx.Done():
		return nil, errors.New("it is busy, so try again")
	}
	if err := confine(question, namespace); err != nil {
		return nil, err
	}
	if err := a.withinQuota(ctx, namespace, question); err != nil {
		return nil, err
	}
	fits, err := a.play(ctx, namespace, question)
	switch {
	case ctx.Err() != nil:
		return nil, errors.New("it ran out of time")
	case err != nil:
		return nil, failure(ctx, namespace, err)
	}
	return fits, nil
}

// failure keeps the cause from the tenant, since it may name a node or another tenant's object.
func failure(ctx context.Context, namespace string, err error) error {
	klog.FromContext(ctx).Error(err, "A question from kubectl headroom fit was not answered", "namespace", namespace)
	return errors.New("it failed, and its log says why")
}

// asker is what has an allowance. A namespace has two, so that the dry runs which fit makes of a file's workloads do not
// use up the question that follows them.
type asker struct {
	namespace string
	byUpdate  bool
}

// MayTellRoom holds the dry runs of updates, whose warnings also tell of free room, to the switch and rate of questions.
func (a *Answerer) MayTellRoom(namespace string) bool {
	return a.Enabled && a.allows(asker{namespace: namespace, byUpdate: true})
}

func (a *Answerer) allows(who asker) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	allowance, found := a.allowances.Get(who)
	if !found {
		allowance = rate.NewLimiter(questionsPerSecond, questionsAtOnce)
		a.allowances.Add(who, allowance)
	}
	return allowance.(*rate.Limiter).Allow()
}
