"""Stands in for sensor_msgs_py.point_cloud2: flat, structured arrays only."""

from sensor_msgs.msg import PointCloud2


def create_cloud(header, fields, points):
    cloud = PointCloud2(header=header, fields=fields, height=1, width=len(points))
    cloud.point_step, cloud.row_step = points.itemsize, points.nbytes
    cloud.data.frombytes(points.tobytes())
    return cloud
