package demo

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
)

const (
	stocked     = 100 // the shop opens with the IDs from 1 to this
	maxProducts = 10_000
)

type product struct {
	ID    int     `json:"id"`
	Name  string  `json:"name"`
	Price float64 `json:"price"`
}

// shop is the sample API's database.
type shop struct {
	mu       sync.Mutex
	products map[int]product
	lastID   int
}

func newShop() *shop {
	s := &shop{products: map[int]product{}}
	materials := strings.Fields("Copper Oak Linen Glass Steel Wool Slate Cork Brass Clay")
	things := strings.Fields("kettle lamp stool bowl tray vase clock shelf jug mat")
	for i := range stocked {
		s.add(product{Name: materials[i/10%10] + " " + things[i%10], Price: float64(10 + i*7%90)})
	}
	return s
}

func (s *shop) list() []product {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := slices.AppendSeq([]product{}, maps.Values(s.products))
	slices.SortFunc(all, func(a, b product) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

func (s *shop) search(word string) []product {
	word = strings.ToLower(word)
	return slices.DeleteFunc(s.list(), func(p product) bool { return !strings.Contains(strings.ToLower(p.Name), word) })
}

func (s *shop) get(id int) (product, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, found := s.products[id]
	return p, found
}

func (s *shop) add(p product) (product, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.products) >= maxProducts {
		return p, false
	}
	s.lastID++
	p.ID = s.lastID
	s.products[p.ID] = p
	return p, true
}

func (s *shop) replace(p product) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, found := s.products[p.ID]
	if found {
		s.products[p.ID] = p
	}
	return found
}

func (s *shop) remove(id int) (product, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, found := s.products[id]
	delete(s.products, id)
	return p, found
}
