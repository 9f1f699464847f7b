package certs

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net/url"
	"regexp"
	"strings"
	"sync"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/utils/ptr"
)

// keyedPath is a webhook's name and its key. A Service's path may have no capitals.
var keyedPath = regexp.MustCompile(`^/[a-z-]+/([a-z0-9]{26,})$`)

// pathKeys are the unguessable ends of the webhooks' paths, by which the guard knows that a caller is the API server.
// The webhook configurations are their only store, so replicas agree on them wherever their certificate comes from.
type pathKeys struct {
	mu     sync.RWMutex
	byHook map[string]string
}

func (p *pathKeys) admits(hook, key string) bool {
	p.mu.RLock()
	defer p.mu.RUnlock()
	want, known := p.byHook[hook]
	return known && subtle.ConstantTimeCompare([]byte(key), []byte(want)) == 1
}

// learn takes the keys that the configuration has. Another replica may have made them.
func (p *pathKeys) learn(endpoints []endpoint) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range endpoints {
		if match := keyedPath.FindStringSubmatch(e.path()); match != nil {
			p.byHook[e.hook] = match[1]
		}
	}
}

// path keeps the key that is known, so that the other replicas go on answering after someone has erased it.
func (p *pathKeys) path(hook string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byHook[hook] == "" {
		p.byHook[hook] = strings.ToLower(rand.Text())
	}
	return "/" + hook + "/" + p.byHook[hook]
}

// redact keeps the keys out of the log, since the API server's errors may quote the object.
func (p *pathKeys) redact(err error) error {
	p.mu.RLock()
	defer p.mu.RUnlock()
	text := err.Error()
	for _, key := range p.byHook {
		text = strings.ReplaceAll(text, key, "KEY")
	}
	return errors.New(text)
}

// endpoint is how the API server calls one webhook.
type endpoint struct {
	hook string
	*registrationv1.WebhookClientConfig
}

func newEndpoint(webhookName string, config *registrationv1.WebhookClientConfig) endpoint {
	hook, _, _ := strings.Cut(webhookName, ".")
	return endpoint{hook, config}
}

func (e endpoint) path() string {
	if e.Service != nil {
		return ptr.Deref(e.Service.Path, "")
	}
	return e.url().Path
}

func (e endpoint) setPath(path string) {
	if e.Service != nil {
		e.Service.Path = &path
		return
	}
	u := e.url()
	u.Path = path
	e.URL = new(u.String())
}

func (e endpoint) url() *url.URL {
	u, err := url.Parse(ptr.Deref(e.URL, ""))
	if err != nil {
		return &url.URL{} // The API server stores no such URL.
	}
	return u
}
