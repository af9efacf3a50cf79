"""Rules for ops on SparseTensors."""
