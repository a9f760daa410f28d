package catalog

import (
	"slices"
	"strings"
	"sync"
)

// AlwaysLoaded returns the sorted names of the usable tools that are neither core nor deferrable.
func (v *View) AlwaysLoaded() []string {
	names := make([]string, len(v.alwaysLoaded))
	for i, doc := range v.alwaysLoaded {
		names[i] = v.entries[doc].Spec.Name
	}
	slices.Sort(names)
	return names
}

// DeferLate returns the view of a session that began when [View.AlwaysLoaded] gave listed.
// Its tool list never changes, so an always-loaded tool that came later is deferred there.
func (v *View) DeferLate(listed []string) *View {
	var late []int
	var key strings.Builder
	for _, doc := range v.alwaysLoaded {
		name := v.entries[doc].Spec.Name
		if _, found := slices.BinarySearch(listed, name); !found {
			late = append(late, doc)
			key.WriteString(name + "\n")
		}
	}
	if len(late) == 0 {
		return v
	}
	v.variants.mu.Lock()
	defer v.variants.mu.Unlock()
	variant := v.variants.byLateNames[key.String()]
	if variant == nil {
		variant = v.deferring(late)
		v.variants.byLateNames[key.String()] = variant
	}
	return variant
}

func (v *View) deferring(docs []int) *View {
	variant := *v
	variant.entries, variant.deferrable = slices.Clone(v.entries), slices.Clone(v.deferrable)
	variant.alwaysLoaded = slices.DeleteFunc(slices.Clone(v.alwaysLoaded), func(doc int) bool { return slices.Contains(docs, doc) })
	variant.variants = newVariants()
	for _, doc := range docs {
		entry := *v.entries[doc]
		entry.Deferrable, variant.entries[doc] = true, &entry
		variant.countDeferrable(doc)
	}
	return &variant
}

// variants lets sessions that missed the same tools share a view.
type variants struct {
	mu          sync.Mutex
	byLateNames map[string]*View
}

func newVariants() *variants { return &variants{byLateNames: map[string]*View{}} }
