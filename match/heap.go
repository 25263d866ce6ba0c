package match

// An openRule is a rule whose lower bound has been passed.
type openRule struct {
	high   uint64
	choice int32
}

// earliestFirst is a binary heap by rule order. container/heap would allocate at every push.
type earliestFirst []openRule

func (h *earliestFirst) push(rule openRule) {
	*h = append(*h, rule)
	heap := *h
	for child := len(heap) - 1; child > 0; {
		parent := (child - 1) / 2
		if heap[parent].choice < heap[child].choice {
			return
		}
		heap[parent], heap[child] = heap[child], heap[parent]
		child = parent
	}
}

// pop removes the earliest rule.
func (h *earliestFirst) pop() {
	last := len(*h) - 1
	(*h)[0] = (*h)[last]
	*h = (*h)[:last]
	heap := *h
	for parent := 0; 2*parent+1 < len(heap); {
		child := 2*parent + 1
		if child+1 < len(heap) && heap[child+1].choice < heap[child].choice {
			child++
		}
		if heap[parent].choice < heap[child].choice {
			return
		}
		heap[parent], heap[child] = heap[child], heap[parent]
		parent = child
	}
}
