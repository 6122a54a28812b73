"""What runs inside the processes of a real Airflow. `daglab.real` starts them and talks to them."""
