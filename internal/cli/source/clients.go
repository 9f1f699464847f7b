package source

import (
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
)

// Metadata lists and deletes objects of any kind without fetching their content.
func (c *Cluster) Metadata() metadata.Interface { return c.metadata }

// Dynamic reads whole objects of any kind.
func (c *Cluster) Dynamic() (dynamic.Interface, error) { return dynamic.NewForConfig(c.config) }
