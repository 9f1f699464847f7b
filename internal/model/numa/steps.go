package numa

// Work is counted in steps and never in time, so that a verdict is the same on every machine and under every load.
// A step takes a few nanoseconds: BenchmarkCostly reports both.
const (
	// maxPodSteps bounds the verdict on a pod alone, over all the kubelet's picks of devices. Every node of a
	// cluster can cost this much for one pod.
	maxPodSteps = 1 << 15
	// maxOrderSteps bounds the search through the orders of the pods in flight, which few nodes have at one time.
	maxOrderSteps = 1 << 17
	// maxSampleSteps bounds the single orders that are tried when that search gives up.
	maxSampleSteps = 1 << 16

	stepsPerRun       = 16
	stepsPerContainer = 16
	stepsPerAmount    = 4
	stepsPerPosition  = 24
	stepsPerWorld     = 96
	// stepsPerMask is for looking at one set of zones, for one resource.
	stepsPerMask = 2
)

// A pod past one of these limits is too complex to judge. They bound the work of a single container, which the count
// of steps cannot interrupt, and the work of reading a pod that is in flight.
const (
	maxContainers  = 64
	maxAmounts     = 256 // of memory, hugepages and devices, over all containers
	maxDeviceKinds = 16
)

// TooComplex tells whether the pod has more containers or resources than a model may spend time on. That is settled
// once, in NewPod, and the verdict on such a pod is Unknown.
func (p *Pod) TooComplex() bool {
	return p != nil && (len(p.Containers) > maxContainers || p.amounts > maxAmounts || len(p.Total.Devices) > maxDeviceKinds)
}

// stepsToRead is the cost of going once through the pod's containers.
func (p *Pod) stepsToRead() int {
	return stepsPerContainer*len(p.Containers) + stepsPerAmount*p.amounts
}

// allow gives the attempt so many steps from now on.
func (a *attempt) allow(steps int) { a.limit = a.steps + steps }

func (a *attempt) outOfSteps() bool { return a.steps > a.limit }

// inconclusive tells that the results of the latest runs prove nothing.
func (a *attempt) inconclusive() bool { return a.outOfSteps() || a.endless }
