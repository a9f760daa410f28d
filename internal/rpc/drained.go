package rpc

import "context"

// Drained ends once running work has had its time at shutdown. Streams that
// would never end by themselves should end then.
func (s *Server) Drained() context.Context { return s.drained }
