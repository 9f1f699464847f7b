package stock

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
)

// Listing lists one resource that a stock filter reads, across the cluster.
type Listing struct {
	Resource string
	List     func(context.Context, metav1.ListOptions) (runtime.Object, error)
}

// NewListing takes the List method of a typed client.
func NewListing[L runtime.Object](resource string, list func(context.Context, metav1.ListOptions) (L, error)) Listing {
	return Listing{resource, func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	}}
}

// VolumeListings are what the filters of volumes read.
func VolumeListings(client kubernetes.Interface) []Listing {
	core, storage := client.CoreV1(), client.StorageV1()
	return []Listing{
		NewListing("persistentvolumeclaims", core.PersistentVolumeClaims("").List),
		NewListing("persistentvolumes", core.PersistentVolumes().List),
		NewListing("storageclasses", storage.StorageClasses().List),
		NewListing("csinodes", storage.CSINodes().List),
		NewListing("csidrivers", storage.CSIDrivers().List),
		NewListing("csistoragecapacities", storage.CSIStorageCapacities("").List),
		NewListing("volumeattachments", storage.VolumeAttachments().List),
	}
}

// DeviceListings are what the filter of DRA reads, beside the DeviceClasses.
func DeviceListings(client kubernetes.Interface) []Listing {
	api := client.ResourceV1()
	return []Listing{
		NewListing("resourceslices", api.ResourceSlices().List),
		NewListing("devicetaintrules", api.DeviceTaintRules().List),
		NewListing("resourceclaims", api.ResourceClaims("").List),
	}
}
