"""One part for each port in `dispatch.ports`, under the same name. No part imports another."""
