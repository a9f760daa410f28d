package web

import "net/netip"

// PublicAddresses returns the test by which WebFetch tells the internet from
// private, loopback, link-local and reserved addresses.
func PublicAddresses() func(netip.Addr) bool {
	g, _ := newGuard(nil) // only entries of the list can be wrong
	return func(addr netip.Addr) bool { return g.permits("", addr) }
}
